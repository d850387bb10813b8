// Package build turns build tags into constants, so that what a tag switches
// off is still type-checked, and costs nothing.
package build
