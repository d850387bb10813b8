package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxSettingsBytes = 1 << 20

// load sets what the JSON file names. Its errors read "file:line: cause".
func (s *settings) load(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSettingsBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxSettingsBytes {
		return fmt.Errorf("%s: larger than the limit of %d bytes", name, maxSettingsBytes)
	}
	if !utf8.Valid(data) {
		return fmt.Errorf("%s: not UTF-8; save it in that encoding", name)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if end, err := s.decode(data); err != nil {
		line := 1 + bytes.Count(data[:max(end-1, 0)], []byte("\n"))
		return fmt.Errorf("%s:%d: %w", name, line, err)
	}
	return nil
}

// decode returns, with an error, how many bytes it took to find it. It takes the
// object a member at a time, because encoding/json does not say where an unknown
// key or a bad duration is.
func (s *settings) decode(data []byte) (end int64, err error) {
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return bad.Offset, fmt.Errorf("%w; want one JSON object, without comments or trailing commas", bad)
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return dec.InputOffset(), errors.New(`want an object, such as {"workers": 4}`)
	}
	if end, err := checkValue(json.NewDecoder(bytes.NewReader(data)), "", 0); err != nil {
		return end, err
	}
	for dec.More() {
		token, err := dec.Token()
		if err != nil {
			return dec.InputOffset(), err
		}
		key, end := token.(string), dec.InputOffset()
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return end, err
		}
		if err := s.set(key, value); err != nil {
			return end, err
		}
	}
	return 0, nil
}

// checkValue reads one well-formed value, which belongs to setting or else is the whole
// file. It refuses what encoding/json would let pass in silence: a repeated key, of which
// the last would win, and a null within a setting, which would be read as 0.
func checkValue(dec *json.Decoder, setting string, depth int) (end int64, err error) {
	dec.UseNumber() // so that a number of any size is a token
	token, err := dec.Token()
	switch {
	case err != nil:
		return dec.InputOffset(), err
	case token == nil && depth > 1:
		return dec.InputOffset(), fmt.Errorf("%q: want a whole number, not null", setting)
	case token != json.Delim('{') && token != json.Delim('['):
		return 0, nil
	}
	for seen := map[string]bool{}; dec.More(); {
		within := setting
		if token == json.Delim('{') {
			name, err := dec.Token()
			if err != nil {
				return dec.InputOffset(), err
			}
			key, what := name.(string), fmt.Sprintf("%q: %q", setting, name)
			if depth == 0 { // encoding/json ignores the case of a setting, but not that of a tenant
				within, key, what = key, strings.ToLower(strings.ToUpper(key)), strconv.Quote(key)
			}
			if seen[key] {
				return dec.InputOffset(), fmt.Errorf("%s is set twice", what)
			}
			seen[key] = true
		}
		if end, err := checkValue(dec, within, depth+1); err != nil {
			return end, err
		}
	}
	_, err = dec.Token()
	return dec.InputOffset(), err
}

func (s *settings) set(key string, value json.RawMessage) error {
	member, err := json.Marshal(map[string]json.RawMessage{key: value})
	if err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(member))
	dec.DisallowUnknownFields()
	err = dec.Decode(s)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q: want %s, not %s", key, wanted(wrong), wrong.Value)
	} else if err != nil {
		if strings.HasPrefix(err.Error(), "json: unknown field") { // It has no type of its own.
			return fmt.Errorf("unknown key %q; service -h describes the keys", key)
		}
		return fmt.Errorf("%q: %w", key, err)
	}
	return nil
}

// wanted names a setting's type for someone who does not read Go.
func wanted(err *json.UnmarshalTypeError) string {
	switch err.Type.String() {
	case "int", "int64":
		return "a whole number"
	case "bool":
		return "true or false"
	case "[]int":
		return "a list of numbers"
	case "map[string]int":
		return `an object such as {"acme": 4}`
	case "runtime.Duration":
		return `a time such as "30s"`
	default:
		return "text in quotes"
	}
}
