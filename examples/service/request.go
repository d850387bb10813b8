package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/pilfer/pilfer/task"
)

const (
	defaultSize = 128
	maxSize     = 2048

	// tenantHeader names the client. A proxy that has authenticated it should set this.
	tenantHeader = "X-Tenant"
	maxTenant    = 256 // bytes, as task.WithTenant allows
)

// A request is what a client asks for.
type request struct {
	size     int // of the thumbnail's longer side, in pixels
	priority task.Priority
	timeout  time.Duration
	tenant   string // or "" for none
}

func parseTenant(header http.Header) (string, error) {
	switch names := header.Values(tenantHeader); {
	case len(names) == 0:
		return "", nil
	case len(names) > 1:
		return "", refuse(http.StatusBadRequest, "%s is set twice", tenantHeader)
	case names[0] == "" || len(names[0]) > maxTenant || !utf8.ValidString(names[0]):
		return "", refuse(http.StatusBadRequest, "%s: want 1 to %d bytes of UTF-8", tenantHeader, maxTenant)
	default:
		return names[0], nil
	}
}

// parseRequest lets a client shorten maxTimeout, but not extend it.
func parseRequest(rawQuery string, maxTimeout time.Duration) (request, error) {
	req := request{size: defaultSize, timeout: maxTimeout}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return req, refuse(http.StatusBadRequest, "query: %v", err)
	}
	for key, values := range query {
		value, want := values[0], ""
		switch key {
		case "size":
			if req.size, err = strconv.Atoi(value); err != nil || req.size < 1 || req.size > maxSize {
				want = fmt.Sprintf("1 to %d", maxSize)
			}
		case "priority":
			if req.priority.UnmarshalText([]byte(value)) != nil || req.priority > task.High {
				want = "low, normal or high"
			}
		case "timeout":
			if req.timeout, err = time.ParseDuration(value); err != nil || req.timeout <= 0 || req.timeout > maxTimeout {
				want = fmt.Sprintf("a time such as 500ms, up to %v", maxTimeout)
			}
		default:
			return req, refuse(http.StatusBadRequest, "unknown parameter %q; there are size, priority and timeout", key)
		}
		if want != "" {
			return req, refuse(http.StatusBadRequest, "%s: want %s, not %q", key, want, value)
		}
		if len(values) > 1 {
			return req, refuse(http.StatusBadRequest, "%s is set twice", key)
		}
	}
	return req, nil
}

// A refusal is an error that the client is told, with its HTTP status.
type refusal struct {
	status int
	reason string
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func (r *refusal) Error() string { return r.reason }
