package tuning

import (
	"slices"
	"strings"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/model/tuning/tuned"
)

// findSecondReboot reports the nodes on which TuneD sees other CPUs after the reboot.
func (p *prediction) findSecondReboot(c *poolTuning, boots *boots) {
	nodes := those(c.after, func(n *nodeTuning) bool {
		if n.results == nil || boots.hostOf(n) == n.host {
			return false
		}
		then := boots.load(n)
		return refusalOf(then) != refusalOf(n.results) || !slices.Equal(linesOf(then, nil), linesOf(n.results, nil))
	})
	if len(nodes) == 0 {
		return
	}
	n, then := nodes[0], boots.load(nodes[0])
	if held, _ := argumentsOf(p.will, c.pool); refusalOf(then) == "" && n.before.pool != c.pool &&
		(len(nodes) < len(c.after) || dependsOn(linesOf(then, nil)) == "" && fits(linesOf(then, nil), strings.Join(held, " "))) {
		return // it joins nodes that have been through this, and finds the final arguments in place
	}
	second := SecondReboot{
		Subject: p.subject(c.pool, nodes, true), SMT: boots.hostOf(n).CPUs != n.host.CPUs,
		Refusal: refusalOf(then), Now: shown(n.after.lines[:1]), Then: shown(linesOf(then, n.after.lines)[:1]),
	}
	p.SecondReboots = append(p.SecondReboots, second)
}

// boots tells with which CPUs nodes come back from the plan's reboot.
type boots struct {
	after               side
	smtOffWas, smtOffIs map[string]bool // by pool
}

func newBoots(p *prediction) *boots { return &boots{p.after, smtOff(p.was), smtOff(p.will)} }

// smtOff returns the pools whose kernel arguments turn sibling threads off.
func smtOff(state *kube.State) map[string]bool {
	off := map[string]bool{}
	for _, mc := range kube.MachineConfigs.List(state) {
		if slices.ContainsFunc(tuned.Split(strings.Join(mc.Spec.KernelArguments, " ")), turnsSMTOff) {
			for _, pool := range kube.Pools.List(state) {
				off[pool.Name] = off[pool.Name] || mco.Selects(pool.Spec.MachineConfigSelector, mc.Labels)
			}
		}
	}
	return off
}

func turnsSMTOff(argument string) bool {
	return argument == "nosmt" || argument == "nosmt=force" || strings.HasSuffix(argument, ",nosmt")
}

// hostOf takes an x86 core to have two threads, of which the second ones have the upper half of the numbers.
func (b *boots) hostOf(n *nodeTuning) tuned.Host {
	host := b.after.offlining.rebooted(n.host)
	switch was, is := b.smtOffWas[n.before.pool], b.smtOffIs[n.after.pool]; {
	case host.Architecture != "amd64":
	case is && !was:
		host.CPUs = (host.CPUs + 1) / 2
	case was && !is:
		host.CPUs *= 2
	}
	return host
}

func (b *boots) load(n *nodeTuning) []*tuned.Result {
	return b.after.load(n.after.choice.Profile, b.hostOf(n), n.variants, nil)
}
