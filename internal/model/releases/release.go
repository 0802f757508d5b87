// Package releases knows how OpenShift's releases differ.
//
// Start at [Of], which gives the [Rules] for a cluster. The table in rules.go has
// one row for each release, for all the operators together. Only facts about
// single fields stand elsewhere, beside the field: in the API schemas of package
// apiserver, and in the kubelet keys of package generate.
package releases

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

// Release is a minor release of OpenShift, such as 4.20. The zero value means that it is not known.
type Release struct{ Major, Minor uint }

// Parse returns the release of a version such as 4.20.35 or 5.0.0-ec.1, or the zero Release.
func Parse(text string) Release {
	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return Release{}
	}
	return Release{parsed.Major(), parsed.Minor()}
}

// Compare orders releases by age, so that 4.9 comes before 4.23, and 4.23 before 5.0.
func (r Release) Compare(other Release) int {
	return cmp.Or(cmp.Compare(r.Major, other.Major), cmp.Compare(r.Minor, other.Minor))
}

// Before reports whether r is older than other.
func (r Release) Before(other Release) bool { return r.Compare(other) < 0 }

func (r Release) String() string { return fmt.Sprintf("%d.%d", r.Major, r.Minor) }
