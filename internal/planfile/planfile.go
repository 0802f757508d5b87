// Package planfile saves a plan for a later apply. Start at [Write] and [Read].
//
// A file holds the input and the [Outcome] that was approved, but none of the cluster's objects, because apply plans
// again and compares. It holds the bytes of every file and sensitive value, so Write makes it private. It is not
// signed.
package planfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/moby/sys/atomicwriter"

	"github.com/poolform/poolform/plan"
)

const (
	format = "poolform-plan"
	// version is that of the stored format. A release reads every earlier version and refuses later ones.
	// Format 2 adds the digests of the objects that the plan writes.
	version = 2
	largest = 512 << 20
)

type file struct {
	Format  string `json:"format"`
	Version int    `json:"format_version"`
	// SHA256 is of Plan without white space. It catches damage and edits by hand.
	SHA256 string          `json:"sha256"`
	Plan   json.RawMessage `json:"plan"`
}

type contents struct {
	Desired desired `json:"desired"`
	Outcome Outcome `json:"outcome"`
}

// Write saves a plan with mode 0600. It replaces a file at path only once the new one is complete.
func Write(path string, d *plan.Desired, p *plan.Plan) error {
	body, err := json.Marshal(contents{Desired: store(d), Outcome: Of(p)})
	if err != nil {
		return err
	}
	encoded, err := json.MarshalIndent(file{format, version, digest(body), body}, "", " ")
	if err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(path, append(encoded, '\n'), 0o600); err != nil {
		return fmt.Errorf("cannot save the plan as %s: %w", path, err)
	}
	return nil
}

// Read opens a saved plan. The Plan that it returns holds only the outcome.
func Read(path string) (*plan.Desired, *plan.Plan, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the saved plan: %w", err)
	}
	defer func() { _ = opened.Close() }() // it was only read
	data, err := io.ReadAll(io.LimitReader(opened, largest+1))
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the saved plan: %w", err)
	}
	saved, err := decode(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s %w", path, err)
	}
	return saved.Desired.load(), saved.Outcome.Plan(), nil
}

// decode's errors follow the file's name. They quote nothing of a file that may hold secrets.
func decode(data []byte) (*contents, error) {
	const remedy = "make one with `poolform plan --out FILE`"
	damaged := errors.New("is cut off or was edited: " + remedy)
	if len(data) > largest {
		return nil, fmt.Errorf("is larger than %d MiB, the limit for a saved plan", largest>>20)
	}
	var f file
	err := json.Unmarshal(data, &f)
	switch {
	case err != nil && bytes.Contains(data[:min(len(data), 64)], []byte(format)):
		return nil, damaged
	case err != nil || f.Format != format:
		return nil, errors.New("is not a saved plan: " + remedy + ", or apply manifests with -f")
	case f.Version > version:
		return nil, fmt.Errorf("has format %d, and this poolform reads up to %d: apply it with the poolform that made it, or plan again", f.Version, version)
	}
	var body bytes.Buffer
	var saved contents
	if f.Version < 1 || json.Compact(&body, f.Plan) != nil || digest(body.Bytes()) != f.SHA256 || json.Unmarshal(body.Bytes(), &saved) != nil {
		return nil, damaged
	}
	return &saved, nil
}

func digest(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }
