// Package inline is compiled by TestOwnerLenCompilesToNoCall.
package inline

import "github.com/pilfer/pilfer/deque"

// Len is the test that a fork makes before it runs in place.
func Len(o *deque.Owner[int]) int { return o.Len() }
