package schema

// These blocks organize a configuration. They do not create objects.
var (
	Settings = &Block{Type: "poolform", Fields: []Field{
		field("name", String, "", "The name of the configuration, which poolform records as the owner of its objects. It is required in the top folder and not allowed in a module."),
		field("required_version", String, "", "The versions of poolform that may read the configuration, such as `\">= 1.2, < 2\"` or `\"~> 1.2\"`."),
	}}
	Guard = &Block{Type: "guard", Fields: []Field{
		field("max_reboots", nonNegativeInt32, "", "The plan fails if it would reboot more than this number of nodes."),
		field("protected_pools", Strings, "", "The plan fails if it would drain or reboot a node in one of these pools."),
		field("allow", Strings, "", "Finding codes to accept. An error with one of these codes is reported as a warning."),
	}}
	Variable = &Block{
		Type: "variable", Label: "name",
		Fields: []Field{
			field("type", Any, "", "A type constraint. Use `optional(type, default)` for an optional attribute of an object."),
			field("default", Any, "", "The value to use when none is given."),
			field("description", String, "", "What the variable is for."),
			field("sensitive", Bool, "", "Hides the value, and every value derived from it, in poolform's output."),
			field("nullable", Bool, "", "If this is `false`, the variable takes its default when it is given `null`."),
		},
		Blocks: []*Block{{Type: "validation", Fields: []Field{
			required("condition", Bool, "", "An expression that is true when the value is valid."),
			required("error_message", String, "", "The message to show when the condition is false."),
		}}},
	}
	Locals = &Block{Type: "locals", Open: Any}
	Output = &Block{Type: "output", Label: "name", Fields: []Field{
		required("value", Any, "", "The value of the output."),
		field("description", String, "", "What the output is for."),
		field("sensitive", Bool, "", "Marks the value as sensitive. An output in the top folder must set this if its value is sensitive."),
	}}
	Module = &Block{Type: "module", Label: "name", Open: Any, Fields: []Field{
		required("source", String, "", "The module's folder, as a path that starts with `./` or `../`, or `builtin/<name>` for a built-in module."),
		ForEach,
	}}
)

// File describes the top level of a configuration file.
var File = &Block{Blocks: append([]*Block{Settings, Guard, Variable, Locals, Output, Module}, Resources()...)}

// Cluster is the only block of a fleet file.
var Cluster = &Block{Type: "cluster", Label: "name", Fields: []Field{
	field("kubeconfig", String, "", "The kubeconfig of a live cluster."),
	field("context", String, "", "The context of a live cluster."),
	field("snapshot", String, "", "A snapshot, for the commands that only read."),
	field("stage", nonNegativeInt32, "", "Clusters with a lower stage go first."),
	field("variables", Any, "", "Values for the configuration's variables."),
	field("var_files", Strings, "", "Files of such values."),
}}

// FleetFile describes the top level of a fleet file.
var FleetFile = &Block{Blocks: []*Block{Cluster}}
