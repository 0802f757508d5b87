package ignition

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/vincent-petithory/dataurl"
)

// MaxFileSize bounds a file once decompressed. A whole MachineConfig must fit
// in etcd's 1.5 MiB, so real files stay far below it.
const MaxFileSize = 64 << 20

// ErrRemote is returned for a source that is not a data URL, which a node's daemon cannot fetch.
var ErrRemote = errors.New("the source is not a data: URL")

// Contents returns the bytes that a file has on the node. Upstream: DecodeIgnitionFileContents.
func Contents(file File) ([]byte, error) {
	if file.Contents.Source == nil {
		return nil, nil
	}
	if !strings.HasPrefix(*file.Contents.Source, "data:") {
		return nil, ErrRemote
	}
	url, err := dataurl.DecodeString(*file.Contents.Source)
	if err != nil {
		return nil, errors.New("the data: URL cannot be decoded") // the cause would quote the contents
	}
	if file.Contents.Compression == nil || *file.Contents.Compression == "" {
		return url.Data, nil
	}
	return gunzip(url.Data)
}

func gunzip(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, MaxFileSize+1))
	}
	if err != nil {
		return nil, fmt.Errorf("the contents are marked as gzip but do not decompress: %w", err)
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("the contents decompress to more than %d MiB", MaxFileSize>>20)
	}
	return data, nil
}

// DataURL encodes bytes as the operator does for the files that it generates.
func DataURL(data []byte) string {
	return "data:text/plain;charset=utf-8;base64," + base64.StdEncoding.EncodeToString(data)
}

// Find returns the config's file at path, or nil.
func Find(config Config, path string) *File {
	for i := range config.Storage.Files {
		if config.Storage.Files[i].Path == path {
			return &config.Storage.Files[i]
		}
	}
	return nil
}
