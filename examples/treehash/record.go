package main

import (
	"bytes"
	"errors"
	"os"
	"runtime/pprof"

	pilfer "github.com/pilfer/pilfer/runtime"
)

// timelineEvents is ample, since only steals and sleeps are events, not forks.
const timelineEvents = 1 << 17

// A recording is the profile and the timeline that the flags ask for. Both stay
// in memory until the tree is hashed, as their files may well lie inside it.
type recording struct {
	opts     options
	profile  bytes.Buffer
	timeline *pilfer.Timeline
}

func startRecording(rt *pilfer.Runtime, opts options) (r *recording, err error) {
	r = &recording{opts: opts}
	if opts.timeline != "" {
		r.timeline, err = rt.StartTimeline(timelineEvents)
	}
	if opts.cpuProfile != "" && err == nil {
		err = pprof.StartCPUProfile(&r.profile)
	}
	return r, err
}

func (r *recording) stop() {
	if r.opts.timeline != "" {
		r.timeline.Stop()
	}
	if r.opts.cpuProfile != "" {
		pprof.StopCPUProfile()
	}
}

func (r *recording) save() error {
	return errors.Join(r.saveTimeline(), r.saveProfile())
}

func (r *recording) saveTimeline() error {
	if r.opts.timeline == "" {
		return nil
	}
	var trace bytes.Buffer
	if err := r.timeline.WriteJSON(&trace); err != nil {
		return err
	}
	return os.WriteFile(r.opts.timeline, trace.Bytes(), 0o666)
}

func (r *recording) saveProfile() error {
	if r.opts.cpuProfile == "" {
		return nil
	}
	return os.WriteFile(r.opts.cpuProfile, r.profile.Bytes(), 0o666)
}
