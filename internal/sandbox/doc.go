// Package sandbox is a cluster to try an apply on: a real kube-apiserver and etcd
// on loopback, with stand-ins for the Machine Config Operator, the Node Tuning
// Operator, Node Feature Discovery and the nodes.
//
// [Start] starts the servers, which takes seconds. [Sandbox.Load] replaces what
// they hold and restarts the stand-ins, which takes a fraction of one. Package
// sandboxtest shares one sandbox among the tests of a package, and package proxy
// puts a faulty network in front of it.
//
// The stand-ins wake, wait and retry as the real controllers do, but they take
// their results from the planner's models. They prove an executor's ordering and
// recovery, not those models. They execute nothing from a config. The poolform
// binary never links this package.
package sandbox
