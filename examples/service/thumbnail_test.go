package main

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/draw"

	pilfer "github.com/pilfer/pilfer/runtime"
)

var smallPNG = encodePNG(gradient(image.Rect(0, 0, 40, 20)))

func gradient(r image.Rectangle) *image.RGBA {
	img := image.NewRGBA(r)
	for y := r.Min.Y; y < r.Max.Y; y++ {
		for x := r.Min.X; x < r.Max.X; x++ {
			img.SetRGBA(x, y, color.RGBA{uint8(x), uint8(y), uint8(64 + (x*7+y*13)%128), 255})
		}
	}
	return img
}

func encodePNG(img image.Image) []byte {
	var out bytes.Buffer
	if err := png.Encode(&out, img); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func TestFitKeepsProportionsAndNeverEnlarges(t *testing.T) {
	for from, want := range map[image.Point]image.Point{
		{400, 300}: {100, 75}, {300, 400}: {75, 100}, {50, 20}: {50, 20}, {maxSide, 1}: {100, 1}, {300, 200}: {100, 67},
	} {
		assert.Equal(t, want, fit(from, 100))
	}
}

func TestScalingInBandsMatchesScalingTheWhole(t *testing.T) {
	src := gradient(image.Rect(5, 9, 250, 200))
	want := image.NewRGBA(image.Rect(0, 0, 100, 78))
	draw.CatmullRom.Scale(want, want.Rect, src, src.Rect, draw.Src, nil)

	pilfer.Do(func(w *pilfer.Worker) {
		got, err := scale(w, src, want.Rect.Max)
		require.NoError(t, err)
		assert.InDeltaSlice(t, want.Pix, got.Pix, 1, "the passes round once more")
	})
}

func TestRunningWorkStopsWithItsContext(t *testing.T) {
	rt, err := pilfer.New(pilfer.Config{Workers: 1})
	require.NoError(t, err)
	defer rt.Close()

	ctx, cancel := context.WithCancel(t.Context())
	bands := 0
	err = rt.Run(ctx, func(w *pilfer.Worker) error {
		assert.ErrorIs(t, forBands(w, 100*band, func(int, int) { bands++; cancel() }), context.Canceled)
		_, err := render(w, smallPNG, 10)
		return err
	})
	assert.ErrorIs(t, err, context.Canceled, "and not a damaged image")
	assert.Equal(t, 1, bands)
}
