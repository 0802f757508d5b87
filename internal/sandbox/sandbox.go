package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/poolform/poolform/internal/kube"
	"github.com/poolform/poolform/internal/kubeclient"
)

// startLimit is generous, for a machine that runs many sandboxes at once.
const startLimit = 3 * time.Minute

// Options says what the API server serves.
type Options struct {
	// CRDs are files whose CRDs replace the sandbox's own of the same kind.
	CRDs []string
	// Without lists kinds that are not served, as if their operator were not installed.
	Without []*kube.KindInfo
	// Log, if set, gets a line for each thing that a stand-in does.
	Log io.Writer
}

// Sandbox is a running API server. Its methods may be called from any goroutine.
type Sandbox struct {
	plane   envtest.ControlPlane
	workDir string
	store   store
	admin   User
	client  *kubeclient.Client
	// controller is the Machine Config Controller's service account, which admission policies can single out.
	controller *kubeclient.Client
	log        io.Writer
	namespaced map[*kube.KindInfo]bool // has every kind that is served

	mu         sync.Mutex // held for the whole of a load
	world      *world     // nil before the first load
	namespaces map[string]bool
	admission  bool // whether the policy on pools' selectors is in force
}

// User is one identity on the API server.
type User struct {
	Config     *rest.Config
	Kubeconfig []byte
}

// Start starts etcd and kube-apiserver, with RBAC and the operators' CRDs, and no cluster in them yet.
func Start(options Options) (*Sandbox, error) {
	servers, err := findServers()
	if err != nil {
		return nil, err
	}
	crds, err := definitions(options)
	if err != nil {
		return nil, err
	}
	workDir, err := os.MkdirTemp("", "poolform-sandbox-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{
		workDir: workDir, log: cmp.Or(options.Log, io.Discard),
		namespaced: map[*kube.KindInfo]bool{}, namespaces: map[string]bool{"default": true, "kube-system": true},
	}
	if err := s.startServers(servers); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the servers in %s: %w", servers, err), os.RemoveAll(workDir))
	}
	if err := s.connect(crds); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Sandbox) startServers(dir string) error {
	etcd := &envtest.Etcd{DataDir: filepath.Join(s.workDir, "etcd"), StartTimeout: startLimit, StopTimeout: 30 * time.Second}
	server := &envtest.APIServer{CertDir: s.workDir, StartTimeout: startLimit, StopTimeout: 30 * time.Second}
	var etcdErr, serverErr error
	etcd.Path, etcdErr = killWithParent(s.workDir, filepath.Join(dir, etcdProgram))
	server.Path, serverErr = killWithParent(s.workDir, filepath.Join(dir, apiServerProgram))
	if err := errors.Join(etcdErr, serverErr); err != nil {
		return err
	}
	server.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("feature-gates", "WatchList=false"). // with an older etcd it fails every watch that names no version
		Set("enable-priority-and-fairness", "false").
		Set("shutdown-send-retry-after", "true").                    // else open watches hold a stop for a minute
		Append("disable-admission-plugins", "TaintNodesByCondition", // nothing here would lift its taint
			"Priority") // a dump's pods name classes that it lacks
	s.plane = envtest.ControlPlane{Etcd: etcd, APIServer: server}
	return s.plane.Start()
}

// connect makes the administrator, stores the CRDs and waits until they are served.
func (s *Sandbox) connect(crds map[*kube.KindInfo]*definition) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	s.store = store{url: strings.TrimSuffix(s.plane.Etcd.URL.String(), "/")}
	if s.admin, err = s.User("admin", "system:masters"); err != nil {
		return err
	}
	if s.client, err = kubeclient.New(s.admin.Config); err != nil {
		return err
	}
	s.client = s.client.WithRetryTimeout(0) // the stand-ins have retries of their own
	controller, err := s.User(kube.ControllerUser, "system:masters")
	if err == nil {
		s.controller, err = kubeclient.New(controller.Config)
	}
	if err != nil {
		return err
	}
	s.controller = s.controller.WithRetryTimeout(0)
	for _, kind := range kube.Kinds() {
		if builtIn(kind) {
			s.namespaced[kind] = kind.Has(kube.Namespaced)
		} else if crd := crds[kind]; crd != nil {
			s.namespaced[kind] = crd.Spec.Scope == apiextensionsv1.NamespaceScoped
			put, err := establish(crd)
			if err == nil {
				// One at a time: the server's own watch, if it is cut, resumes after the whole revision.
				err = s.store.transact(ctx, []operation{put})
			}
			if err != nil {
				return err
			}
		}
	}
	var waits errgroup.Group
	for kind := range s.namespaced {
		waits.Go(func() error { return s.awaitServed(ctx, kind) })
	}
	return waits.Wait()
}

func (s *Sandbox) awaitServed(ctx context.Context, kind *kube.KindInfo) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var listed []byte
		if _, last = s.client.List(ctx, kubeclient.Selection{Kind: kind}); last == nil {
			listed, last = s.client.Do(ctx, kubeclient.Request{Path: kubeclient.GroupPath(kind)})
		}
		return strings.Contains(string(listed), `"`+kind.Resource+`"`), nil
	})
	if err != nil {
		return fmt.Errorf("the API server does not serve %s: %w", kind.GVR().GroupResource(), cmp.Or(last, err))
	}
	return nil
}

// Config returns the administrator's configuration.
func (s *Sandbox) Config() *rest.Config { return rest.CopyConfig(s.admin.Config) }

// Kubeconfig returns the administrator's kubeconfig.
func (s *Sandbox) Kubeconfig() []byte { return s.admin.Kubeconfig }

// User makes credentials for a name. It may do only what RBAC grants that name and its groups.
func (s *Sandbox) User(name string, groups ...string) (User, error) {
	user, err := s.plane.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: -1})
	if err != nil {
		return User{}, err
	}
	kubeconfig, err := user.KubeConfig()
	return User{Config: user.Config(), Kubeconfig: kubeconfig}, err
}

// ServiceAccount makes credentials that RBAC takes for those of a service account.
func (s *Sandbox) ServiceAccount(namespace, name string) (User, error) {
	return s.User("system:serviceaccount:"+namespace+":"+name, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
}

// Stop ends the stand-ins and the servers, and removes their files.
func (s *Sandbox) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopWorld()
	return errors.Join(s.plane.Stop(), os.RemoveAll(s.workDir))
}

func (s *Sandbox) stopWorld() {
	if s.world != nil {
		s.world.stop()
		s.world = nil
	}
}
