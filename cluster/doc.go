// Package cluster reads what a cluster holds, from its API server or from files.
package cluster
