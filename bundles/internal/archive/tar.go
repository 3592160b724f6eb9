package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

var errUnpackedSize = refuse(ErrTooLarge, "over %d MiB unpacked", MaxUnpackedBytes>>20)

// pack writes files in name order, with the leading slash that OPA's own bundles have.
func pack(files map[string][]byte) ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	w := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: "/" + name, Typeflag: tar.TypeReg, Mode: 0o644, Size: int64(len(files[name]))}
		if err := w.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("pack %q: %w", name, err)
		}
		if _, err := w.Write(files[name]); err != nil {
			return nil, fmt.Errorf("pack %q: %w", name, err)
		}
	}
	if err := errors.Join(w.Close(), zipped.Close()); err != nil {
		return nil, fmt.Errorf("pack bundle: %w", err)
	}
	return out.Bytes(), nil
}

func unpack(raw []byte) (map[string][]byte, error) {
	if len(raw) > MaxBytes {
		return nil, refuse(ErrTooLarge, "over %d MiB", MaxBytes>>20)
	}
	zipped, err := gzip.NewReader(bytes.NewReader(raw))
	if err != nil {
		return nil, refuse(ErrMalformed, "it is not a gzip archive")
	}
	stream := &io.LimitedReader{R: zipped, N: MaxUnpackedBytes + 1}
	files, err := readEntries(stream)
	if err == nil {
		// Reading to the end checks gzip's checksum, and so notices a download that was cut short.
		if _, err = io.Copy(onlyPadding{}, stream); err != nil {
			err = damaged(err)
		}
	}
	if stream.N == 0 {
		return nil, errUnpackedSize
	}
	return files, err
}

func readEntries(stream *io.LimitedReader) (map[string][]byte, error) {
	files := map[string][]byte{}
	r := tar.NewReader(stream)
	// Counted apart from the stream, in which a sparse file takes no room.
	var size int64
	for entries := 1; ; entries++ {
		header, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return files, nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // Nothing is written to disk, and OPA's paths are absolute.
			return nil, damaged(err)
		case entries > MaxFiles:
			return nil, refuse(ErrTooLarge, "over %d files", MaxFiles)
		case header.Typeflag == tar.TypeDir:
			continue
		case header.Size > MaxUnpackedBytes-size:
			return nil, errUnpackedSize
		}
		size += header.Size
		name := strings.TrimPrefix(strings.TrimPrefix(header.Name, "./"), "/")
		if header.Typeflag != tar.TypeReg || !fs.ValidPath(name) {
			return nil, refuse(ErrMalformed, "%.200q is not a plain file inside the bundle", header.Name)
		}
		if _, seen := files[name]; seen {
			return nil, refuse(ErrAltered, "it holds %.200q twice", name)
		}
		files[name] = make([]byte, header.Size)
		if _, err := io.ReadFull(r, files[name]); err != nil {
			return nil, damaged(err)
		}
	}
}

func damaged(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return refuse(ErrMalformed, "it is cut short")
	}
	return refuse(ErrMalformed, "%v", err)
}

// onlyPadding accepts the zeros that may follow a tar archive's last entry.
type onlyPadding struct{}

func (onlyPadding) Write(p []byte) (int, error) {
	if len(bytes.TrimLeft(p, "\x00")) > 0 {
		return 0, errors.New("data follows the last file")
	}
	return len(p), nil
}
