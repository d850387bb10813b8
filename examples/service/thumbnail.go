package main

import (
	"bytes"
	"errors"
	"image"
	_ "image/gif" // for image.Decode
	"image/jpeg"
	"image/png"
	"io"
	"net/http"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // for image.Decode

	pilfer "github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/runtime/parallel"
)

const (
	// maxSide bounds the scaler's tables, which grow with a side and not with the area.
	maxSide = 1 << 15

	// band is how many rows or columns are scaled in one go: enough to pay for
	// the tables that the scaler builds at each call.
	band = 32
)

type thumbnail struct {
	contentType string
	data        []byte
}

// checkImage reads the header alone, since a small file can unpack to gigabytes.
func checkImage(upload []byte, maxPixels int64) error {
	c, _, err := image.DecodeConfig(bytes.NewReader(upload))
	switch {
	case errors.Is(err, image.ErrFormat):
		return refuse(http.StatusUnsupportedMediaType, "the body is not a JPEG, PNG, GIF or WebP image")
	case err != nil:
		return damaged(err)
	case c.Width < 1 || c.Height < 1:
		return damaged(errors.New("it has no pixels"))
	case max(c.Width, c.Height) > maxSide || int64(c.Width)*int64(c.Height) > maxPixels:
		return refuse(http.StatusRequestEntityTooLarge, "the image is %d by %d; the limits are %d pixels and %d a side",
			c.Width, c.Height, maxPixels, maxSide)
	}
	return nil
}

func damaged(err error) error {
	return refuse(http.StatusUnprocessableEntity, "the image cannot be decoded: %v", err)
}

// render returns a JPEG for a JPEG, and otherwise a PNG, which keeps transparency.
func render(w *pilfer.Worker, upload []byte, size int) (thumbnail, error) {
	src, format, err := image.Decode(checkpointReader{w, bytes.NewReader(upload)})
	if err := w.Context().Err(); err != nil {
		return thumbnail{}, err
	}
	if err != nil {
		return thumbnail{}, damaged(err)
	}
	small, err := scale(w, src, fit(src.Bounds().Size(), size))
	if err != nil {
		return thumbnail{}, err
	}

	var out bytes.Buffer
	if format == "jpeg" {
		err = jpeg.Encode(&out, small, &jpeg.Options{Quality: 85})
		return thumbnail{"image/jpeg", out.Bytes()}, err
	}
	err = png.Encode(&out, small)
	return thumbnail{"image/png", out.Bytes()}, err
}

// A checkpointReader makes a decoder that knows nothing of the runtime a good
// task: at each read it lets the rest of the process run, and heeds the deadline.
type checkpointReader struct {
	w *pilfer.Worker
	r io.Reader
}

func (c checkpointReader) Read(p []byte) (int, error) {
	c.w.Checkpoint()
	if err := c.w.Context().Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// fit returns p shrunk, in proportion, until neither side exceeds size.
func fit(p image.Point, size int) image.Point {
	long := max(p.X, p.Y)
	if long <= size {
		return p
	}
	shrink := func(side int) int { return max(1, (side*size+long/2)/long) }
	return image.Pt(shrink(p.X), shrink(p.Y))
}

// scale resizes across and then down. Rows are independent in the first pass and
// columns in the second, so each is a parallel loop that leaves no seams.
func scale(w *pilfer.Worker, src image.Image, to image.Point) (*image.RGBA, error) {
	from := src.Bounds()
	narrow := image.NewRGBA(image.Rect(0, 0, to.X, from.Dy()))
	err := forBands(w, from.Dy(), func(lo, hi int) {
		rows := image.Rect(0, lo, from.Dx(), hi).Add(from.Min)
		draw.CatmullRom.Scale(narrow, image.Rect(0, lo, to.X, hi), src, rows, draw.Src, nil)
	})
	if err != nil {
		return nil, err
	}
	dst := image.NewRGBA(image.Rectangle{Max: to})
	return dst, forBands(w, to.X, func(lo, hi int) {
		columns := image.Rect(lo, 0, hi, from.Dy())
		draw.CatmullRom.Scale(dst, image.Rect(lo, 0, hi, to.Y), narrow, columns, draw.Src, nil)
	})
}

// forBands covers 0 to n with calls of body, unless the task's context ends.
func forBands(w *pilfer.Worker, n int, body func(lo, hi int)) error {
	return parallel.ForErr(w, (n+band-1)/band, func(w *pilfer.Worker, i int) error {
		body(i*band, min((i+1)*band, n))
		return w.Context().Err()
	})
}
