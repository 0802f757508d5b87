package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/poolform/poolform/internal/kube"
)

type definition = apiextensionsv1.CustomResourceDefinition

// DiscoveryKinds lists Node Feature Discovery's kinds, for Options.Without.
func DiscoveryKinds() []*kube.KindInfo {
	return append(kube.FeedsDiscovery.Kinds(), kube.NodeFeatures.KindInfo, kube.ForkNodeFeatures.KindInfo)
}

// inOpenShiftAPI reports whether the module github.com/openshift/api has the kind's CRD.
func inOpenShiftAPI(kind *kube.KindInfo) bool {
	return slices.Contains([]string{kube.Pools.Group, kube.Images.Group, kube.MachineConfigurations.Group}, kind.Group)
}

// definitions returns the CRD of each kind that the sandbox is to serve.
func definitions(options Options) (map[*kube.KindInfo]*definition, error) {
	root, err := findOpenShiftCRDs()
	if err != nil {
		return nil, err
	}
	files, err := manifestFiles(root)
	if err != nil {
		return nil, err
	}
	all := map[*kube.KindInfo]*definition{}
	for _, kind := range kube.Kinds() {
		switch {
		case builtIn(kind):
		case !inOpenShiftAPI(kind):
			all[kind] = shortDefinition(kind)
		default:
			file := defaultManifest(files, kind)
			if file == "" {
				return nil, fmt.Errorf("%s has no CRD for %s: run `make tools` again", root, kind.GVR().GroupResource())
			}
			if err := readDefinitions(file, all); err != nil {
				return nil, err
			}
		}
	}
	for _, file := range options.CRDs {
		if err := readDefinitions(file, all); err != nil {
			return nil, err
		}
	}
	for _, kind := range options.Without {
		delete(all, kind)
	}
	return all, nil
}

func manifestFiles(root string) ([]string, error) {
	var files []string
	for _, group := range []string{"config", "machineconfiguration", "operator"} {
		err := filepath.WalkDir(filepath.Join(root, group), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "tests" {
				return fs.SkipDir
			}
			if strings.HasSuffix(path, ".crd.yaml") {
				files = append(files, path)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("reading OpenShift's CRDs (run `make tools` again): %w", err)
		}
	}
	return files, nil
}

// defaultManifest picks a kind's CRD for a self-managed cluster with the Default feature set.
func defaultManifest(files []string, kind *kube.KindInfo) string {
	group, _, _ := strings.Cut(kind.Group, ".")
	folder := "/" + group + "/" + kind.Version + "/"
	for _, variant := range []string{"", "-Default", "-SelfManagedHA-Default", "-SelfManagedHA"} {
		for _, file := range files {
			if strings.Contains(file, folder) && strings.HasSuffix(file, "_"+kind.Resource+variant+".crd.yaml") {
				return file
			}
		}
	}
	return ""
}

// readDefinitions adds a file's CRDs for the kinds that poolform reads.
func readDefinitions(path string, into map[*kube.KindInfo]*definition) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(string(text)))
	for used := false; ; {
		crd := &definition{}
		switch err := decoder.Decode(crd); {
		case errors.Is(err, io.EOF) && used:
			return nil
		case errors.Is(err, io.EOF):
			return fmt.Errorf("%s holds no CRD of a kind that poolform reads", path)
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		}
		if kind := kube.Lookup(crd.Spec.Group, crd.Spec.Names.Kind); kind != nil {
			into[kind], used = crd, true
		}
	}
}

// shortDefinition is a CRD that takes any spec and status.
func shortDefinition(kind *kube.KindInfo) *definition {
	open := apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	crd := &definition{}
	crd.Name = kind.GVR().GroupResource().String()
	crd.Spec = apiextensionsv1.CustomResourceDefinitionSpec{
		Group: kind.Group,
		Scope: apiextensionsv1.ClusterScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{
			Kind: kind.Name, ListKind: kind.Name + "List", Plural: kind.Resource, Singular: strings.ToLower(kind.Name),
		},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: kind.Version, Served: true, Storage: true,
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{
				Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": open, "status": open},
			}},
		}},
	}
	if kind.Has(kube.Namespaced) {
		crd.Spec.Scope = apiextensionsv1.NamespaceScoped
	}
	return crd
}

// establish stores a CRD as one that has long been there: the API server delays
// every create of a kind by two seconds while its CRD is new.
func establish(crd *definition) (operation, error) {
	longAgo := metav1.NewTime(time.Now().Add(-time.Hour))
	crd.TypeMeta = metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}
	crd.UID, crd.CreationTimestamp, crd.Generation, crd.ResourceVersion = uuid.NewUUID(), longAgo, 1, ""
	crd.Spec.Conversion = nil // no webhook runs here
	crd.Status = apiextensionsv1.CustomResourceDefinitionStatus{
		AcceptedNames: crd.Spec.Names,
		Conditions: []apiextensionsv1.CustomResourceDefinitionCondition{
			{Type: apiextensionsv1.NamesAccepted, Status: apiextensionsv1.ConditionTrue, Reason: "NoConflicts", LastTransitionTime: longAgo},
			{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue, Reason: "InitialNamesAccepted", LastTransitionTime: longAgo},
		},
	}
	for _, version := range crd.Spec.Versions {
		if version.Storage {
			crd.Status.StoredVersions = []string{version.Name}
		}
	}
	value, err := json.Marshal(crd)
	return putKey("/registry/apiextensions.k8s.io/customresourcedefinitions/"+crd.Name, value), err
}
