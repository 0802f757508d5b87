package eval

import (
	"github.com/hashicorp/go-version"

	"github.com/poolform/poolform/hcl/internal/syntax"
	"github.com/poolform/poolform/internal/schema"
)

// versionFits checks each required_version. A build that is not a release satisfies every constraint.
func (r *run) versionFits(body *syntax.Block) bool {
	running, err := version.NewVersion(r.input.Version)
	// Go gives a build between releases the version v0.0.0-<date>-<commit>.
	released := err == nil && running.Core().String() != "0.0.0"
	for _, block := range body.Blocks {
		written := block.Argument("required_version")
		if block.Schema != schema.Settings || written == nil {
			continue
		}
		argument := r.constant(written, schema.String)
		if argument == nil {
			continue
		}
		constraints, err := version.NewConstraint(argument.Text())
		if err != nil {
			r.errorf(argument.Range, "Invalid version constraint", `Write it like ">= 1.2, < 2" or "~> 1.2".`)
		} else if released && !constraints.Check(running.Core()) {
			r.errorf(argument.Range, "Unsupported poolform version", "This configuration needs poolform %s, and this is %s. Install a version that fits, or change required_version.", argument.Text(), r.input.Version)
			return false
		}
	}
	return true
}
