package executor

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/runlog"
	"github.com/poolform/poolform/internal/words"
)

// healthProblem says what is wrong with a node, or nothing.
func healthProblem(node *corev1.Node) string {
	switch {
	case hasTaint(node, scaleDownTaint): // the autoscaler is removing it
	case mco.Degraded(node):
		return "is Degraded"
	case !mco.Ready(node):
		return "is not Ready"
	}
	return ""
}

// watchedNodes leaves out the nodes that are unhealthy already, unless poolform has brought them to the config that they run.
func watchedNodes(state *kube.State) []string {
	log, err := runlog.Of(state)
	sentTo := map[[2]string]bool{}
	for _, run := range log.Runs {
		for _, node := range run.Nodes {
			sentTo[[2]string{node.Name, node.To}] = true
		}
	}
	var names []string
	for _, node := range kube.Nodes.List(state) {
		if err != nil || healthProblem(node) == "" || sentTo[[2]string{node.Name, mco.CurrentConfig(node)}] {
			names = append(names, node.Name)
		}
	}
	return names
}

// CheckNodes fails if one of the nodes is not Ready or is Degraded. It passes over those that have left the cluster.
func (e *Executor) CheckNodes(ctx context.Context, names []string) error {
	list, err := e.live.Client().WithRetryTimeout(e.options.OutageTimeout).List(ctx, kubeclient.Selection{Kind: kube.Nodes.KindInfo})
	if err != nil {
		return explained(fmt.Errorf("reading the nodes: %w", err))
	}
	problemOf := map[string]string{}
	for _, o := range list.Objects {
		problemOf[o.Meta.GetName()] = healthProblem(kube.Nodes.Of(o))
	}
	var problems []string
	for _, name := range names {
		if problemOf[name] != "" {
			problems = append(problems, "node "+name+" "+problemOf[name])
		}
	}
	if len(problems) > 0 {
		return errors.New(words.List(problems))
	}
	return nil
}
