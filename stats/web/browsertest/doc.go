// Package browsertest tests the live page in headless Chromium. It is a module of
// its own so that the driver stays out of the library's go.mod.
//
// The tests look for chromium or Chrome on PATH, and skip if there is none. With
// PILFER_BROWSER=required they fail instead.
package browsertest
