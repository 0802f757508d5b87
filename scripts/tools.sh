#!/bin/sh
# Puts the programs that tests, linting and benchmarks need into .tools/bin.
# What is there already is left alone.
#
#   scripts/tools.sh servers|runner|lint|pipelines|engines|bench ...
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"

present() {
	for program in "$@"; do
		[ -x "$tools/bin/$program" ] || return 1
	done
}

has_micromamba() { command -v micromamba >/dev/null 2>&1; }

# from_conda GROUP "PROGRAM..." PACKAGE...
from_conda() {
	group=$1 programs=$2
	shift 2
	rm -rf "$tools/conda/$group"
	micromamba create --yes --quiet --prefix "$tools/conda/$group" --channel conda-forge "$@"
	for program in $programs; do
		ln -sf "../conda/$group/bin/$program" "$tools/bin/$program"
	done
}

from_go() { GOBIN=$tools/bin go install "$1"; }

servers() {
	# The sandbox installs OpenShift's own CRDs, which come with the Go module.
	go mod download github.com/openshift/api
	api=$(go list -m -f '{{.Dir}}' github.com/openshift/api)
	for group in config/v1 machineconfiguration/v1 operator/v1 operator/v1alpha1; do
		crds=$group/zz_generated.crd-manifests
		rm -rf "$tools/crds/$group"
		mkdir -p "$tools/crds/$crds"
		cp "$api/$crds"/*.yaml "$tools/crds/$crds/"
	done

	if [ -n "${KUBEBUILDER_ASSETS:-}" ] || present kube-apiserver etcd; then
		return
	elif has_micromamba; then
		from_conda servers "kube-apiserver etcd" kubernetes-server=1.34.3 etcd
	else
		from_go sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3
		assets=$("$tools/bin/setup-envtest" use 1.34.x --bin-dir "$tools/envtest" --print path)
		ln -sf "$assets/kube-apiserver" "$assets/etcd" "$tools/bin/"
	fi
}

runner() {
	present gotestsum || from_go gotest.tools/gotestsum@v1.13.0
}

lint() {
	if present golangci-lint; then
		return
	elif has_micromamba; then
		from_conda lint golangci-lint golangci-lint=2.12.2
	else
		from_go github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
	fi
}

pipelines() {
	if present actionlint kustomize jq; then
		return
	elif has_micromamba; then
		from_conda pipelines "actionlint kustomize jq" actionlint=1.7.12 kustomize=5.8.1 jq
	else
		from_go github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
		from_go sigs.k8s.io/kustomize/kustomize/v5@v5.8.1
		from_go github.com/itchyny/gojq/cmd/gojq@v0.12.17
		ln -sf "$(command -v jq || echo gojq)" "$tools/bin/jq"
	fi
}

# crds_from MODULE@VERSION FILE...
crds_from() {
	module=$1
	shift
	go mod download "$module"
	source=$(go list -m -f '{{.Dir}}' "$module")
	for file in "$@"; do
		cp "$source/$file" "$tools/engines/"
	done
}

# The examples in examples/fleet/engines are checked against these CRDs. The modules are not dependencies of poolform.
engines() {
	rm -rf "$tools/engines"
	mkdir "$tools/engines"
	crds_from github.com/argoproj/argo-cd/v3@v3.4.19 manifests/crds/application-crd.yaml manifests/crds/applicationset-crd.yaml
	crds_from open-cluster-management.io/api@v1.4.0 \
		cluster/v1beta1/0000_02_clusters.open-cluster-management.io_placements.crd.yaml \
		cluster/v1beta2/0000_01_clusters.open-cluster-management.io_managedclustersetbindings.crd.yaml \
		work/v1alpha1/0000_00_work.open-cluster-management.io_manifestworkreplicasets.crd.yaml
}

bench() {
	if present oc tofu jq; then
		return
	elif has_micromamba; then
		from_conda bench "oc tofu jq" openshift-cli opentofu jq
	else
		echo "micromamba is not installed, so the benchmarks will look for oc, tofu and jq on PATH." >&2
	fi
}

for wanted in "$@"; do
	case $wanted in
	servers | runner | lint | pipelines | engines | bench) "$wanted" ;;
	*)
		echo "usage: $0 servers|runner|lint|pipelines|engines|bench ..." >&2
		exit 1
		;;
	esac
done
