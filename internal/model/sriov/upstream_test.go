package sriov

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolform/poolform/internal/kube"
)

// The answers are what Apply of the SR-IOV operator 4.20 makes of the same policies.
func TestPoliciesCombineAsInTheRealOperator(t *testing.T) {
	card := []kube.SRIOVPortStatus{{Name: "p0", PCIAddress: "0000:3b:00.0", Vendor: "8086"}, {Name: "p1", PCIAddress: "0000:3b:00.1", Vendor: "8086"}}
	for want, specs := range map[string]map[string]string{
		"p0 8 VFs, MTU 0: a0 0-1 a2 2-3": {
			"a0": `{"resourceName":"s","numVfs":8,"nicSelector":{"vendor":"8086","pfNames":["p0#0-1"]}}`,
			"a1": `{"resourceName":"s","priority":1,"numVfs":8,"nicSelector":{"vendor":"15b3"}}`,
			"a2": `{"resourceName":"t","priority":1,"numVfs":4,"nicSelector":{"vendor":"8086","pfNames":["p0#2-3"]}}`,
		},
		"p1 8 VFs, MTU 9000: b0 4-7 a2 0-3": {
			"a2": `{"resourceName":"t","mtu":9000,"numVfs":4,"nicSelector":{"vendor":"8086","pfNames":["p1"]}}`,
			"b0": `{"resourceName":"s","mtu":1500,"numVfs":8,"nicSelector":{"pfNames":["p1#4-7"]}}`,
			"b1": `{"resourceName":"r","priority":2,"mtu":1500,"numVfs":8,"nicSelector":{"vendor":"8086","pfNames":["p1#0-1"]}}`,
		},
		"p0 8 VFs, MTU 9000: b2 4-7 a1 2-3": {
			"a1": `{"resourceName":"t","numVfs":8,"nicSelector":{"pfNames":["p0#2-3"]}}`,
			"b0": `{"resourceName":"s","priority":1,"mtu":9000,"numVfs":0,"nicSelector":{"vendor":"8086"}}`,
			"b2": `{"resourceName":"r","mtu":9000,"numVfs":4,"nicSelector":{"pfNames":["p0#4-7"]}}`,
		},
	} {
		state := kube.NewState()
		for name, spec := range specs {
			policy := &kube.SRIOVPolicy{}
			policy.Name, policy.Namespace = name, kube.SRIOVNamespace
			if err := json.Unmarshal([]byte(spec), &policy.Spec); err != nil {
				t.Fatal(err)
			}
			kube.SRIOVPolicies.Put(state, policy)
		}
		got := ""
		for _, port := range inputsOf(state, state).specOf(&corev1.Node{}, card).ports {
			got += fmt.Sprintf("%s %d VFs, MTU %d:", port.Name, port.NumVFs, port.MTU)
			for _, g := range port.Groups {
				got += " " + g.Policy + " " + g.Range
			}
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
