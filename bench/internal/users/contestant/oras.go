package main

import (
	"context"
	"encoding/binary"
	"encoding/json"

	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/content/memory"

	"github.com/pilfer/pilfer/bench/internal/harness"
	"github.com/pilfer/pilfer/bench/internal/users"
)

const tag = "latest"

func copyImages(t *harness.Trial) {
	ctx := context.Background()
	source := newImages(ctx, t.Size)
	for t.Next() {
		var index oci.Descriptor
		destination := memory.New()
		t.Time(func() { index = must(oras.Copy(ctx, source, tag, destination, tag, oras.DefaultCopyOptions)) })
		t.Answer(layerBytes(ctx, destination, index))
	}
}

// newImages returns a store with a tagged index of n images, no two of which share a layer.
func newImages(ctx context.Context, n int) *memory.Store {
	store := memory.New()
	index := oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex}
	for image := range n {
		layers := make([]oci.Descriptor, users.Layers)
		for i := range layers {
			data := make([]byte, users.LayerSize)
			binary.BigEndian.PutUint64(data, uint64(image*users.Layers+i))
			layers[i] = must(oras.PushBytes(ctx, store, oci.MediaTypeImageLayer, data))
		}
		index.Manifests = append(index.Manifests,
			must(oras.PackManifest(ctx, store, oras.PackManifestVersion1_1, "application/vnd.example", oras.PackManifestOptions{Layers: layers})))
	}
	must(oras.TagBytes(ctx, store, index.MediaType, must(json.Marshal(index)), tag))
	return store
}

// layerBytes reads back every layer beneath a node. Fetching checks each one's digest.
func layerBytes(ctx context.Context, store *memory.Store, node oci.Descriptor) (n uint64) {
	if node.MediaType == oci.MediaTypeImageLayer {
		return uint64(len(must(content.FetchAll(ctx, store, node))))
	}
	for _, child := range must(content.Successors(ctx, store, node)) {
		n += layerBytes(ctx, store, child)
	}
	return n
}
