package generate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strings"

	"github.com/vincent-petithory/dataurl"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/model/ignition"
	"github.com/poolform/poolform/internal/model/mco"
	"github.com/poolform/poolform/internal/redact"
	"github.com/poolform/poolform/plan"
)

const (
	pullSecretName = "pull-secret"
	userBundleName = "user-ca-bundle"
	bundleKey      = "ca-bundle.crt"
)

func (g *generator) templateRoles() []string {
	return slices.DeleteFunc([]string{kube.MasterPool, kube.WorkerPool, arbiterPool}, func(role string) bool {
		return g.given("00-"+role) == nil
	})
}

// restoreTemplates undoes edits to the template controller's MachineConfigs: it watches them, and does the same.
func (p *prediction) restoreTemplates() {
	for _, role := range p.templateRoles() {
		for _, name := range templateNames(role) {
			old := p.templates.Get(kube.MachineConfigs.Ref("", name))
			if old == nil || !ownedBy(kube.MachineConfigs.Of(old), kube.ControllerConfigs.KindInfo, mco.ControllerConfigName) {
				continue
			}
			if now := kube.MachineConfigs.Get(p.state, name); now == nil || !sameConfigSpec(now, kube.MachineConfigs.Of(old)) {
				p.state.Put(old)
			}
		}
	}
}

// reviseTemplate gives a file of a role's templates new contents, if they have that file.
func (p *prediction) reviseTemplate(role, path string, data []byte, from plan.Ref) error {
	for _, name := range templateNames(role) {
		template := p.given(name)
		if old, _ := p.contents(template, path); ignition.Find(p.config(template), path) == nil || redact.Same(old, data) {
			continue
		}
		config := p.config(template)
		config.Storage.Files = slices.Clone(config.Storage.Files)
		entry := ignition.Find(config, path)
		if source := ptr.Deref(entry.Contents.Source, ""); !strings.HasPrefix(source, "data:,") && !redact.IsSourcePlaceholder(source) {
			p.doubt(role, "the templates encode "+path+" in a way that poolform does not know")
		}
		entry.Contents.Source = ptr.To("data:," + dataurl.Escape(data))
		if ptr.Deref(entry.Contents.Compression, "") != "" {
			entry.Contents.Compression = nil
		}
		raw, err := ignition.Encode(config)
		if err != nil {
			return err
		}
		revised := template.DeepCopy()
		revised.Spec.Config.Raw = raw
		p.revised[name], p.From[name] = revised, append(p.From[name], from)
		kube.MachineConfigs.Put(p.state, revised)
	}
	return nil
}

func (p *prediction) reviseTemplates(path string, data []byte, from plan.Ref) error {
	roles := p.templateRoles()
	if len(roles) == 0 {
		return errNoTemplate
	}
	for _, role := range roles {
		if err := p.reviseTemplate(role, path, data, from); err != nil {
			return err
		}
	}
	return nil
}

// pullSecretFile gives the file as the templates write it, or nil if the Secret holds no JSON.
func pullSecretFile(s *corev1.Secret) []byte {
	var compact bytes.Buffer
	if s == nil || json.Compact(&compact, pullSecretData(s)) != nil {
		return nil
	}
	return append(compact.Bytes(), '\n')
}

func pullSecretData(s *corev1.Secret) []byte {
	if text, ok := s.StringData[corev1.DockerConfigJsonKey]; ok {
		return []byte(text)
	}
	return s.Data[corev1.DockerConfigJsonKey]
}

func (p *prediction) followPullSecret() error {
	ref := kube.Secrets.Ref(kube.ConfigNamespace, pullSecretName)
	old, now := kube.Secrets.Of(p.templates.Get(ref)), kube.Secrets.Of(p.state.Get(ref))
	if old == now || old != nil && now != nil && redact.Same(pullSecretData(old), pullSecretData(now)) {
		return nil
	}
	data := pullSecretFile(now)
	if data == nil {
		p.Refuse(ref, "the operator stops rendering without JSON in its key "+corev1.DockerConfigJsonKey)
		return nil
	}
	return p.reviseTemplates(mco.PullSecretFile, data, ref)
}

// followTrustBundle joins the user's bundle and the proxy's. Upstream: syncRenderConfig.
func (p *prediction) followTrustBundle() error {
	oldProxy, proxy := both(p, kube.Proxies, singleton)
	names := slices.Compact([]string{userBundleName, cmp.Or(proxy.Spec.TrustedCA.Name, userBundleName)})
	var from plan.Ref
	if cmp.Or(oldProxy.Spec.TrustedCA.Name, userBundleName) != names[len(names)-1] {
		from = kube.Proxies.Ref("", singleton)
	}
	bundle, unread := "", ""
	for _, name := range names {
		ref := kube.ConfigMaps.Ref(kube.ConfigNamespace, name)
		text := bundleIn(kube.ConfigMaps.Of(p.state.Get(ref)))
		if p.configMapChanged(name) {
			from = ref
			if block, _ := pem.Decode([]byte(text)); block == nil && text != "" {
				p.Refuse(ref, "the operator stops rendering while "+bundleKey+" holds no PEM certificate")
				return nil
			}
		}
		if p.state.Get(ref) == nil && p.templates.Get(ref) == nil && (name != userBundleName || p.templates.Access(kube.ConfigMaps.KindInfo) == kube.Unread) {
			unread = name
		}
		bundle += text
	}
	switch {
	case from == plan.Ref{}:
		return nil
	case unread != "":
		p.unknownEverywhere("the nodes' trusted certificates depend on ConfigMap/" + unread + ", which was not read")
		return nil
	case bundle != "":
		bundle = strings.TrimRight(bundle, "\n") + "\n"
	}
	for _, role := range p.templateRoles() {
		if live, err := p.template(role, mco.CABundleFile); err == nil && string(live) != bundle {
			p.doubt(role, "the effect of the trusted certificates is modelled from the operator's source, not from a recording")
		}
	}
	return p.reviseTemplates(mco.CABundleFile, []byte(bundle), from)
}

func bundleIn(configMap *corev1.ConfigMap) string {
	if configMap == nil {
		return ""
	}
	return cmp.Or(string(configMap.BinaryData[bundleKey]), configMap.Data[bundleKey])
}

// ReadsConfigMap reports whether the Machine Config Operator reads a ConfigMap of that name into what nodes get.
func ReadsConfigMap(state *kube.State, name string) bool {
	proxy, infrastructure := kube.Proxies.Get(state, singleton), kube.Infrastructures.Get(state, singleton)
	return name == userBundleName || name == mco.DrainOverrideName || proxy != nil && name == proxy.Spec.TrustedCA.Name || infrastructure != nil && name == infrastructure.Spec.CloudConfig.Name
}
