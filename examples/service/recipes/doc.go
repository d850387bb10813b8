// Package recipes holds the code of docs/services.md, so that it is compiled and
// tested. It exports nothing: copy what you need.
package recipes
