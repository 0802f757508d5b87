package planfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/moby/sys/atomicwriter"

	"github.com/poolform/poolform/internal/manifest/decode"
)

const largest = 512 << 20

// fileFormat is one sort of stored file. A release reads every earlier version of it, and refuses later ones.
type fileFormat struct {
	name         string
	version      int
	noun, remedy string
}

// envelope is what all formats have in common.
type envelope struct {
	Format  string `json:"format"`
	Version int    `json:"format_version"`
	// SHA256 is of Plan without white space. It catches damage and edits by hand.
	SHA256 string          `json:"sha256"`
	Plan   json.RawMessage `json:"plan"`
}

// write replaces a file at path only once the new one is complete.
func (f fileFormat) write(path string, body []byte, mode os.FileMode) error {
	encoded, err := json.MarshalIndent(envelope{f.name, f.version, digest(body), body}, "", " ")
	if err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(path, append(encoded, '\n'), mode); err != nil {
		return fmt.Errorf("cannot save the plan as %s: %w", path, err)
	}
	return nil
}

// read returns a file's body. Its errors quote nothing of a file that may hold secrets.
func (f fileFormat) read(path string) ([]byte, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s: %w", f.noun, err)
	}
	defer func() { _ = opened.Close() }() // it was only read
	data, err := io.ReadAll(io.LimitReader(opened, largest+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s: %w", f.noun, err)
	}
	if len(data) > largest {
		return nil, fmt.Errorf("%s is larger than %d MiB, the limit for a plan", path, largest>>20)
	}
	var e envelope
	text, err := decode.Text(data)
	if err == nil {
		err = json.Unmarshal(text, &e)
	}
	var body bytes.Buffer
	switch {
	case err != nil && bytes.Contains(data[:min(len(data), 64)], []byte(f.name)):
		return nil, f.damaged(path)
	case f == fleetApprovalFile && (e.Format == approvalFile.name || e.Format == planFile.name):
		return nil, fmt.Errorf("%s is for one cluster, and not for a fleet: %s", path, f.remedy)
	case e.Format != f.name && e.Format == fleetApprovalFile.name:
		return nil, fmt.Errorf("%s is the approval of a fleet: give it to --approval, together with --fleet and the input", path)
	case e.Format != f.name && e.Format == approvalFile.name:
		return nil, fmt.Errorf("%s is an approval: give it to --approval, together with the input", path)
	case e.Format != f.name && e.Format == planFile.name:
		return nil, fmt.Errorf("%s is a saved plan: give it to apply as an argument, or %s", path, f.remedy)
	case e.Format != f.name && f == planFile:
		return nil, fmt.Errorf("%s is not a saved plan: %s, or apply manifests with -f", path, f.remedy)
	case e.Format != f.name:
		return nil, fmt.Errorf("%s is not an approval: %s", path, f.remedy)
	case e.Version > f.version:
		return nil, fmt.Errorf("%s has format %d, and this poolform reads up to %d: apply it with the poolform that made it, or plan again", path, e.Version, f.version)
	case err != nil || e.Version < 1 || json.Compact(&body, e.Plan) != nil || digest(body.Bytes()) != e.SHA256:
		return nil, f.damaged(path)
	}
	return body.Bytes(), nil
}

func (f fileFormat) damaged(path string) error {
	return fmt.Errorf("%s is cut off or was edited: %s", path, f.remedy)
}

func digest(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }
