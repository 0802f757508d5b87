package schema

import "slices"

// Pool is a MachineConfigPool.
var Pool = &Block{
	Type: "pool", Label: "name",
	Fields: withCommon(
		field("nodes", Strings, "", "Nodes that get the label `node-role.kubernetes.io/<pool>`, which a custom pool selects by default."),
		field("node_selector", Selector, "spec.nodeSelector", "Selects the pool's nodes by other labels."),
		field("config_selector", Selector, "spec.machineConfigSelector", "Selects the pool's MachineConfigs. Default: the roles `worker` and `<pool>`."),
		field("max_unavailable", Count, "spec.maxUnavailable", "How many nodes may update at once."),
		field("paused", Bool, "spec.paused", "Keeps the pool from updating its nodes."),
		field("pinned_image_sets", listOf(object(required("name", String, "name", ""))), "spec.pinnedImageSets", "PinnedImageSets whose images the nodes keep."),
		field("os_image_stream", String, "spec.osImageStream.name", "The stream of OS images that the pool follows."),
	),
}

var (
	contentField = field("content", String, "", "The text.")
	sourceField  = field("source", String, "", "A file whose exact bytes are the content, relative to the module's folder.")
	modeField    = field("mode", Mode, "mode", "The permissions.")
	nodeFields   = []Field{
		field("user", Owner, "user", "The owner."),
		field("group", Owner, "group", "The group."),
		field("overwrite", Bool, "overwrite", "Whether to replace what is at the path."),
	}
)

// MachineConfig is one MachineConfig for each pool. The paths of its nested blocks are those of Ignition.
var MachineConfig = &Block{
	Type: "machine_config", Label: "name",
	Fields: withCommon(
		field("pools", Strings, "", "The pools that get this. `[]` with `name` makes a config whose role, if any, is in `labels`."),
		field("priority", between(0, 99), "", "The number that starts the name. Among the configs of one role the later name wins. Default: 99."),
		field("kernel_arguments", Strings, "spec.kernelArguments", "Arguments added to the kernel's command line, in order."),
		field("kernel_type", oneOf("default", "realtime", "64k-pages"), "spec.kernelType", "The kernel to run."),
		field("extensions", Strings, "spec.extensions", "RHCOS extensions to install."),
		field("fips", Bool, "spec.fips", "FIPS mode. It cannot change after installation."),
		field("os_image", String, "spec.osImageURL", "An OS image in place of the release's."),
		field("extensions_image", String, "spec.baseOSExtensionsContainerImage", "An extensions image in place of the release's."),
		field("ssh_keys", Strings, "", "Public keys for the user `core`."),
		field("password_hash", String, "", "The password hash of the user `core`. Always sensitive."),
		field("butane", String, "", "A Butane config. Its `local` files are relative to the module's folder."),
		field("ignition", Any, "", "Ignition that has no field here, as an object in Ignition's own spelling."),
		field("ignition_version", oneOf("3.0.0", "3.1.0", "3.2.0", "3.3.0", "3.4.0", "3.5.0"), "", "Default: the lowest that holds the config, at least 3.2.0."),
	),
	Blocks: []*Block{
		{Type: "file", Label: "path", Path: "spec.config.storage.files", LabelPath: "path", Fields: slices.Concat([]Field{
			contentField, sourceField,
			field("content_base64", String, "", "The bytes, in base64."),
			modeField,
		}, nodeFields, []Field{
			field("hash", String, "contents.verification.hash", "Ignition's check of the bytes, as `sha512-<hex>`."),
		})},
		{Type: "directory", Label: "path", Path: "spec.config.storage.directories", LabelPath: "path",
			Fields: slices.Concat([]Field{modeField}, nodeFields)},
		{Type: "link", Label: "path", Path: "spec.config.storage.links", LabelPath: "path", Fields: slices.Concat([]Field{
			required("target", String, "target", "What the link points to."),
			field("hard", Bool, "hard", "Makes a hard link."),
		}, nodeFields)},
		{Type: "unit", Label: "name", Path: "spec.config.systemd.units", LabelPath: "name",
			Fields: []Field{
				contentField, sourceField,
				field("enabled", Bool, "enabled", "Enables or disables the unit."),
				field("mask", Bool, "mask", "Masks or unmasks the unit."),
			},
			Blocks: []*Block{{Type: "dropin", Label: "name", Path: "dropins", LabelPath: "name", Fields: []Field{contentField, sourceField}}},
		},
	},
}

var actionFields = []Field{
	field("drain", Bool, "", "Drains the node."),
	field("daemon_reload", Bool, "", "Runs `systemctl daemon-reload`."),
	field("reload", Strings, "", "Services to reload."),
	field("restart", Strings, "", "Services to restart."),
	field("reboot", Bool, "", "Reboots the node. It stands alone."),
	field("actions", Strings, "", "The actions in an order of your own, in place of the fields above: `\"drain\"`, `\"daemon-reload\"`, `\"reload <service>\"`, `\"restart <service>\"`, `\"reboot\"` or `\"none\"`."),
}

// DisruptionPolicy holds entries of the node disruption policy in MachineConfiguration/cluster.
var DisruptionPolicy = &Block{
	Type:   "disruption_policy",
	Fields: []Field{ForEach},
	Blocks: []*Block{
		{Type: "file", Label: "path", Fields: actionFields},
		{Type: "unit", Label: "name", Fields: actionFields},
		{Type: "ssh_keys", Single: true, Fields: actionFields},
	},
}

// Manifest is any object of a kind that poolform reads, as written.
var Manifest = &Block{
	Type: "manifest", Label: "name",
	Fields: []Field{
		ForEach, preventDestroy,
		field("content", String, "", "YAML or JSON with one object or several."),
		field("object", Any, "", "One object, in its own spelling."),
	},
}
