package kube

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
)

// client-go decodes a page only once it has all of it. A page of 500 full EndpointSlices then
// takes over 40 MiB, and each remote has one under way. This file takes the items out of a page
// while it arrives.

type itemsKey struct{}

// WithListItems returns a context in which a list in protobuf hands each item to visit as it
// arrives, and comes back without them. visit must not keep the bytes. A list in another
// format keeps its items.
func WithListItems(ctx context.Context, visit func(item []byte) error) context.Context {
	return context.WithValue(ctx, itemsKey{}, visit)
}

// takeListItems does what WithListItems has asked for, if anything.
func takeListItems(req *http.Request, resp *http.Response) {
	visit, asked := req.Context().Value(itemsKey{}).(func([]byte) error)
	if !asked || resp.StatusCode != http.StatusOK || resp.Header.Get("Content-Type") != runtime.ContentTypeProtobuf {
		return
	}
	defer resp.Body.Close()
	rest, err := withoutItems(resp.Body, visit)
	resp.Body = io.NopCloser(bytes.NewReader(rest))
	if err != nil {
		// client-go would repeat a failed round trip, and visit would see items twice.
		resp.Body = io.NopCloser(failedReader{err})
	}
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

const (
	// magicLength is that of the prefix before a response's envelope, a runtime.Unknown.
	magicLength = 4
	// contentField has the list in the envelope, and the items in the list.
	contentField = 2
)

func withoutItems(body io.Reader, visit func([]byte) error) ([]byte, error) {
	var item bytes.Buffer
	magic, err := io.ReadAll(&exactReader{io.LimitedReader{R: body, N: magicLength}})
	if err != nil {
		return nil, err
	}
	found := false
	envelope, err := rewriteContent(body, func(list io.Reader) ([]byte, error) {
		found = true
		return rewriteContent(list, func(content io.Reader) ([]byte, error) {
			item.Reset()
			if _, err := item.ReadFrom(content); err != nil {
				return nil, err
			}
			return nil, visit(item.Bytes())
		})
	})
	if err == nil && !found {
		return nil, io.ErrUnexpectedEOF
	}
	return append(magic, envelope...), err
}

// rewriteContent copies a message whose fields all have a length. Each content field is
// replaced by what rewrite makes of it, or left out if that is nothing.
func rewriteContent(message io.Reader, rewrite func(io.Reader) ([]byte, error)) (copied []byte, _ error) {
	fields := bufio.NewReader(message)
	for {
		tag, err := binary.ReadUvarint(fields)
		if errors.Is(err, io.EOF) {
			return copied, nil
		} else if err != nil {
			return nil, err
		}
		number, kind := protowire.DecodeTag(tag)
		length, err := binary.ReadUvarint(fields)
		if err != nil || kind != protowire.BytesType {
			return nil, errors.Join(fmt.Errorf("the field %d of the list can't be read", number), err)
		}
		read := io.ReadAll
		if number == contentField {
			read = rewrite
		}
		//nolint:gosec // A negative length fails the read.
		value, err := read(&exactReader{io.LimitedReader{R: fields, N: int64(length)}})
		if err != nil {
			return nil, err
		}
		if len(value) > 0 {
			copied = protowire.AppendBytes(protowire.AppendVarint(copied, tag), value)
		}
	}
}

// exactReader fails if its source ends early, so that a list which was cut off never looks whole.
type exactReader struct{ io.LimitedReader }

func (r *exactReader) Read(data []byte) (int, error) {
	n, err := r.LimitedReader.Read(data)
	if errors.Is(err, io.EOF) && r.N != 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
