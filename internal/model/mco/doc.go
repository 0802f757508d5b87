// Package mco is a model of the Machine Config Operator: which pool a node is in
// ([Membership]), what a pool renders ([Model.Render]), what a node does about it
// ([Model.Step]) and in which order ([Pick], [Waves]). Differences between
// releases are in [Release].
//
// It sees only API objects. It cannot tell whether a node has the force file,
// whether files on disk have drifted or whether an image can be pulled, and it
// does not model images built on the cluster. The MachineConfigs that the
// operator generates from other kinds are the subject of package generate.
package mco
