package cluster

import "github.com/poolform/poolform/internal/kube"

// State is what a cluster held when it was read. It is opaque: hand it to the planner.
type State kube.State
