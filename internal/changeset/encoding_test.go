package changeset_test

import (
	"strings"
	"testing"

	"github.com/poolform/poolform/internal/changeset"
	"github.com/poolform/poolform/internal/jsonobj"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/internal/testutil/fixture"
	"github.com/poolform/poolform/plan"
)

func (c *cluster) sources(name string) (all []string) {
	for _, file := range c.get(configs, name, "spec", "config", "storage", "files").(jsonobj.List) {
		all = append(all, jsonobj.StringAt(file, "contents", "source"))
	}
	return all
}

func TestAnEditOfOneFileKeepsTheEncodingAndOrderOfTheOthers(t *testing.T) {
	c := newCluster(t)
	c.apply(owned(files(plan.Whole, "50-x", "/etc/b", "data:;base64,Yg==", "/etc/a", "data:;base64,YQ==")))
	c.apply(owned(files(plan.Whole, "50-x", "/etc/new", "data:,n", "/etc/a", "data:,changed", "/etc/b", "data:,b")))
	c.want(c.sources("50-x"), []string{"data:;base64,Yg==", "data:,changed", "data:,n"})
}

func TestRenamingABlockLeavesThePoolsConfigAsItIs(t *testing.T) {
	c := newCluster(t)
	c.apply(owned(files(plan.Whole, "50-old", "/etc/b", "data:;base64,Yg==", "/etc/a", "data:;base64,YQ==")))
	before := c.rendered()
	c.wantChanges(c.apply(owned(files(plan.Whole, "50-new", "/etc/a", "data:,a", "/etc/b", "data:,b"))),
		"create MachineConfig/50-new", "delete MachineConfig/50-old")
	c.want(c.rendered(), before)
}

func TestAnIgnition2ConfigIsAdoptedAsItIs(t *testing.T) {
	c := newCluster(t)
	c.apply(plain(object(plan.Literal, configs, "50-x", workerRole+`spec: {config: {ignition: {version: 2.2.0},
  storage: {files: [{filesystem: root, path: /etc/a, contents: {source: "data:;base64,YQ==", verification: {}}}]}}}`)))
	before := c.get(configs, "50-x", "spec")
	c.wantChanges(c.apply(owned(files(plan.Whole, "50-x", "/etc/a", "data:,a"))), "adopt MachineConfig/50-x")
	c.want(c.get(configs, "50-x", "spec"), before)
}

func TestOnlyTheOrderOfKernelArgumentsHasAMeaning(t *testing.T) {
	c := newCluster(t)
	config := func(arguments, extensions, dropins string) *plan.Desired {
		return owned(object(plan.Whole, configs, "50-x", workerRole+"spec: {kernelArguments: ["+arguments+"], extensions: ["+extensions+
			"], config: {ignition: {version: 3.2.0}, systemd: {units: [{name: a.service, dropins: ["+dropins+"]}]}}}"))
	}
	c.apply(config("a b", "usbguard, ipsec", "{name: 2.conf}, {name: 1.conf}"))
	c.wantChanges(c.plan(config("a, b", "ipsec, usbguard", "{name: 1.conf}, {name: 2.conf}")))
	c.wantChanges(c.plan(config("b, a", "usbguard, ipsec", "{name: 2.conf}, {name: 1.conf}")), "update MachineConfig/50-x")
}

func TestTheIgnitionVersionIsTheLiveOneAndNeverAboveTheReleases(t *testing.T) {
	c := &cluster{t, fixture.Cluster(fixture.Options{Release: "4.18.0"})}
	config := func(version, path string) *plan.Desired {
		return owned(object(plan.Whole, configs, "50-x", workerRole+"spec: {config: {ignition: {version: "+version+"}, storage: {files: [{path: "+path+"}]}}}"))
	}
	for _, desired := range []*plan.Desired{config("3.5.0", "/etc/a"), config("3.2.0", "/etc/b")} {
		c.apply(desired)
		c.want(c.get(configs, "50-x", "spec", "config", "ignition", "version"), "3.4.0")
	}
}

func TestASecretIsComparedWithItsStandInWhichIsNeverRendered(t *testing.T) {
	c := newCluster(t)
	desired := owned(files(plan.Whole, "50-x", "/etc/a.token", "data:,abc"))
	c.apply(desired)
	scrubbed := jsonobj.Of(files(plan.Whole, "50-x", "/etc/a.token", redact.ScrubSource("data:,abc", []byte("abc"), false)).JSON)
	c.edit(configs, "50-x", scrubbed["spec"], "spec")
	c.wantChanges(c.plan(desired))
	result := c.plan(owned(files(plan.Whole, "50-x", "/etc/a.token", "data:,xyz")))
	c.wantChanges(result, "update MachineConfig/50-x")
	c.want(result.Changes[0].Drift, false)

	objects, err := changeset.Objects(desired, c.state)
	if err != nil || !strings.Contains(string(objects[0]), "data:,abc") {
		t.Errorf("rendered %s, %v", objects, err)
	}
}

func TestRenderingGivesUnmarkedObjectsWithOrWithoutACluster(t *testing.T) {
	c := newCluster(t)
	c.apply(plain(files(plan.Literal, "50-x", "/etc/a", "data:;base64,YQ==")))
	desired := owned(role("worker-1", "edge"), files(plan.Whole, "50-x", "/etc/a", "data:,a"), fragment(1, "maxPods: 9", "worker"))
	offline, err := changeset.Objects(desired, nil)
	if err != nil {
		t.Fatal(err)
	}
	live, err := changeset.Objects(desired, c.state)
	if err != nil {
		t.Fatal(err)
	}
	c.want(jsonobj.StringAt(jsonobj.Of(offline[0]), "metadata", "name"), "prod-worker")
	c.want(string(offline[1]), string(desired.Objects[1].JSON))
	c.want(string(offline[2]), string(desired.Objects[0].JSON))
	c.want(string(live[1]), string(files(plan.Whole, "50-x", "/etc/a", "data:;base64,YQ==").JSON))
}
