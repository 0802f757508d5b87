# The input of upstream_test.go. After any edit, the answers there must be taken from the real operator again.
apiVersion: machineconfiguration.openshift.io/v1
kind: ControllerConfig
metadata: {name: machine-config-controller}
spec:
  baseOSContainerImage: registry.example.com/os:1
  baseOSExtensionsContainerImage: registry.example.com/extensions:1
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: master}
spec:
  machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: master}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: worker}
spec:
  machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: worker}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: edge}
spec:
  machineConfigSelector:
    matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, edge]}]
---
# The base of the worker pool: a plain file, a gzip file, a unit with a drop-in, and an SSH key.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: 10-base, labels: {machineconfiguration.openshift.io/role: worker}}
spec:
  kernelArguments: [quiet, loglevel=3]
  config:
    ignition: {version: 3.2.0}
    passwd:
      users: [{name: core, sshAuthorizedKeys: [ssh-ed25519 AAAA first]}]
    storage:
      files:
        - {path: /etc/motd, mode: 0600, contents: {source: "data:,base"}}
        - {path: /etc/limiter.conf, mode: 0644, contents: {compression: gzip, source: "data:;base64,H4sIAAAAAAACA0sqLSouUbBVMDPhKkosSQWyLLgA3+MBgRQAAAA="}}
    systemd:
      units:
        - name: limiter.service
          enabled: true
          contents: "[Service]\nExecStart=/usr/bin/true\n[Install]\nWantedBy=multi-user.target\n"
          dropins: [{name: 10-nice.conf, contents: "[Service]\nNice=5\n"}]
---
# This name sorts before 20-override. The config has no Ignition, and repeats a kernel argument.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: 100-arguments, labels: {machineconfiguration.openshift.io/role: worker}}
spec:
  kernelArguments: [quiet, "hugepagesz=1G hugepages=2"]
---
# Overrides a file without giving its mode, and adds to the unit and to the user.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: 20-override, labels: {machineconfiguration.openshift.io/role: worker}}
spec:
  kernelArguments: [loglevel=7]
  extensions: [usbguard]
  config:
    ignition: {version: 3.4.0}
    passwd:
      users: [{name: core, sshAuthorizedKeys: [ssh-ed25519 BBBB second]}]
    storage:
      files:
        - {path: /etc/added, overwrite: false, contents: {source: "data:,added"}}
        - {path: /etc/motd, contents: {source: "data:,override"}}
    systemd:
      units:
        - name: limiter.service
          enabled: false
          dropins: [{name: 20-restart.conf, contents: "[Service]\nRestart=always\n"}]
---
# A custom pool's config merges after the worker configs, whatever its name. It puts a plain file over the gzip file.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: 05-edge, labels: {machineconfiguration.openshift.io/role: edge}}
spec:
  kernelArguments: [nosmt]
  kernelType: realtime
  osImageURL: registry.example.com/edge-os:2
  config:
    ignition: {version: 3.1.0}
    storage:
      files:
        - {path: /etc/limiter.conf, contents: {source: "data:,rate%20%3D%201"}}
        - {path: /usr/local/bin/probe, mode: 04755, contents: {source: "data:,probe"}}
---
# Ignition 2, with one path given twice.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: 10-legacy, labels: {machineconfiguration.openshift.io/role: master}}
spec:
  fips: true
  config:
    ignition: {version: 2.2.0}
    storage:
      files:
        - {filesystem: root, path: /etc/twice, mode: 0644, contents: {source: "data:,first"}}
        - {filesystem: root, path: /etc/twice, mode: 0640, contents: {source: "data:,last"}}
        - {filesystem: root, path: /etc/once, mode: 0644, contents: {source: "data:,once"}}
    systemd:
      units: [{name: legacy.service, mask: true}]
---
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata: {name: version}
status:
  desired: {version: 4.20.0}
