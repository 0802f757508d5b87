package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/poolform/poolform/internal/manifest/decode"
)

const (
	bufferSize = 64 << 10
	// MaxRatio is how many times its size an archive may decompress to, once past
	// freeBytes. Must-gathers reach about 20, and a file of zeros 1,000.
	MaxRatio  = 300
	freeBytes = 64 << 20
)

var errBomb = &decode.Error{Problem: fmt.Sprintf("it decompresses to more than %d times its size", MaxRatio), Fix: "No dump of a cluster does. If you trust it, unpack it and give the folder."}

type format string

const (
	plainFormat format = ""
	zipFormat   format = "zip"
	gzipFormat  format = "gzip"
	tarFormat   format = "tar"
)

var signatures = []struct {
	format format
	offset int
	magic  string
}{
	{zipFormat, 0, "PK\x03\x04"}, {zipFormat, 0, "PK\x05\x06"}, {gzipFormat, 0, "\x1f\x8b"},
	{tarFormat, 257, "ustar\x00"}, {tarFormat, 257, "ustar  \x00"},
	{"xz", 0, "\xfd7zXZ"}, {"zstd", 0, "\x28\xb5\x2f\xfd"}, {"bzip2", 4, "1AY&SY"}, {"7z", 0, "7z\xbc\xaf"}, {"rar", 0, "Rar!\x1a"},
}

func sniff(stream *bufio.Reader) format {
	head, _ := stream.Peek(512) // a failure comes back on the next read
	for _, signature := range signatures {
		if len(head) > signature.offset && bytes.HasPrefix(head[signature.offset:], []byte(signature.magic)) {
			return signature.format
		}
	}
	return plainFormat
}

// damaged explains a failure inside an archive, unless it has an explanation.
func damaged(err error) error {
	var explained *decode.Error
	if err == nil || errors.As(err, &explained) {
		return err
	}
	return &decode.Error{Problem: "the archive is cut off or damaged (" + err.Error() + ")", Fix: "Download or pack it again."}
}

func (b *Archive) listGzip(compressed io.Reader) error {
	in := &counter{Reader: compressed}
	unzipped, err := gzip.NewReader(in)
	if err != nil {
		return damaged(err)
	}
	stream := bufio.NewReaderSize(&ratioGuard{counter: counter{Reader: unzipped}, in: in}, bufferSize)
	if sniff(stream) != tarFormat {
		return damaged(b.single(stream, 0))
	}
	if err := b.listTar(stream); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, stream) // the checksum comes last
	return damaged(err)
}

func (b *Archive) listTar(stream io.Reader) error {
	const blockSize = 512
	source := &counter{Reader: stream}
	archive := tar.NewReader(source)
	for {
		filesEnd := source.count
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && source.count-filesEnd >= blockSize:
			return nil
		case errors.Is(err, io.EOF): // it stops between two files, with no closing block
			return damaged(io.ErrUnexpectedEOF)
		case err != nil && !errors.Is(err, tar.ErrInsecurePath): // no path is ever written to
			return damaged(err)
		}
		name, wanted, err := b.admit(header.Name)
		if err != nil {
			return err
		}
		if !wanted || header.Typeflag != tar.TypeReg {
			if _, err := io.CopyN(io.Discard, archive, skippable(header)); err != nil {
				return damaged(err)
			}
			continue
		}
		data, err := b.read(archive, header.Size)
		if err != nil {
			return fmt.Errorf("%s: %w", name, damaged(err))
		}
		b.Files = append(b.Files, File{Name: name, Where: b.path + ":" + name, Read: held(data)})
	}
}

// skippable is how much of an entry to read past. The holes of a sparse file
// take no room in the archive and could be endless, so those are left to Next.
func skippable(header *tar.Header) int64 {
	if header.Typeflag != tar.TypeReg || len(header.PAXRecords) > 0 && header.Size > freeBytes {
		return 0
	}
	return header.Size
}

func (b *Archive) listZip(source io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(source, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return damaged(err)
	}
	// archive/zip fails an entry that gives more than it declares, so the declared sizes can be trusted.
	room := uint64(freeBytes + MaxRatio*size)
	for _, entry := range archive.File {
		name, wanted, err := b.admit(entry.Name)
		if err != nil {
			return err
		}
		if !wanted || !entry.Mode().IsRegular() {
			continue
		}
		if entry.UncompressedSize64 > room {
			return errBomb
		}
		room -= entry.UncompressedSize64
		b.Files = append(b.Files, File{Name: name, Where: b.path + ":" + name, Read: func() ([]byte, error) {
			if entry.Flags&1 != 0 {
				return nil, &decode.Error{Problem: "the archive is encrypted", Fix: "Unpack it and give the folder."}
			}
			contents, err := entry.Open()
			if err != nil {
				return nil, damaged(err)
			}
			defer contents.Close()
			data, err := b.read(contents, int64(entry.UncompressedSize64))
			return data, damaged(err)
		}})
	}
	return nil
}

type counter struct {
	io.Reader
	count int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.count += int64(n)
	return n, err
}

// ratioGuard fails as soon as what it has given out is too much for what has gone in.
type ratioGuard struct {
	counter
	in *counter
}

func (g *ratioGuard) Read(p []byte) (int, error) {
	if g.count > freeBytes+MaxRatio*g.in.count {
		return 0, errBomb
	}
	return g.counter.Read(p[:min(len(p), freeBytes/4)])
}
