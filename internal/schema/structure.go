package schema

// The blocks that give a configuration its structure and become no objects.
var (
	Settings = &Block{Type: "poolform", Fields: []Field{
		field("name", String, "", "The configuration's name, which owns the objects. Required in the top folder, and not allowed in a module."),
		field("required_version", String, "", "The versions of poolform that may read this, such as `\">= 1.2, < 2\"` or `\"~> 1.2\"`."),
	}}
	Guard = &Block{Type: "guard", Fields: []Field{
		field("max_reboots", natural, "", "A plan that reboots more nodes fails."),
		field("protected_pools", Strings, "", "A plan that drains or reboots a node of these pools fails."),
		field("allow", Strings, "", "Codes of findings whose errors are accepted."),
	}}
	Variable = &Block{
		Type: "variable", Label: "name",
		Fields: []Field{
			field("type", Any, "", "A type constraint, with `optional(type, default)` for attributes of objects."),
			field("default", Any, "", "The value when none is given."),
			field("description", String, "", "What the variable is for."),
			field("sensitive", Bool, "", "Hides the value and all that is made from it."),
			field("nullable", Bool, "", "With `false`, a null value gives way to the default."),
		},
		Blocks: []*Block{{Type: "validation", Fields: []Field{
			required("condition", Bool, "", "Must be true."),
			required("error_message", String, "", "What to say if it is not."),
		}}},
	}
	Locals = &Block{Type: "locals", Open: Any}
	Output = &Block{Type: "output", Label: "name", Fields: []Field{
		required("value", Any, "", "The value."),
		field("description", String, "", "What the output is for."),
		field("sensitive", Bool, "", "Hides the value. Required for a sensitive value in the top folder."),
	}}
	Module = &Block{Type: "module", Label: "name", Open: Any, Fields: []Field{
		required("source", String, "", "A folder that starts with `./` or `../`, or `builtin/<name>`. Any other argument sets a variable."),
		ForEach,
	}}
)

// File is the top level of a file.
var File = &Block{Blocks: append([]*Block{Settings, Guard, Variable, Locals, Output, Module}, Resources()...)}
