// Package mco is a model of the Machine Config Operator. Start at [NewModel]. It says which pool a node is in
// ([Membership]), what a pool renders ([Model.Render]), what a node does about that ([Model.Step]) and in which
// order nodes update ([Waves]).
//
// It sees only API objects. It cannot tell whether a node has the force file, whether files on disk have drifted or
// whether an image can be pulled, and it does not model images that are built on the cluster. Package generate
// models the MachineConfigs that the operator generates from other kinds.
package mco
