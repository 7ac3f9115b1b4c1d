package dialect

import opt "gorun/internal/spec/options"

// ParameterNames are the names under which a launcher can be configured to act as if it had been given an option.
type ParameterNames struct {
	// Names holds MCA parameters or, in capitals, variables, separated by spaces.
	Names  string
	Option string
}

// A Parameter is the value that a launcher's configuration has for one option. Any flag for the option beats it.
type Parameter struct {
	Option   *opt.Option
	Strength Strength
	// Settings are the uses of the option that the value stands for. There are none if it turns the option off.
	Settings []opt.Setting
	// Lasting are uses of other options that the value implies, and that hold even if a flag overrides Option.
	Lasting []opt.Setting
}

// Strength orders the places where a parameter can be set. Files count down from ByVariable.
type Strength int

// The strengths.
const (
	ByVariable Strength = iota
	ByFlag
)
