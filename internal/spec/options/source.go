package options

// A Source is where a setting came from. The zero value is the command line.
type Source struct {
	Kind SourceKind
	// Name is the file's path or the variable's name.
	Name string
	// Line counts from 1. It is 0 where the source has no lines, or they are not tracked.
	Line int
}

// A SourceKind is one of the places in which a job can be given a setting.
type SourceKind uint8

// The kinds of source.
const (
	CommandLine   SourceKind = iota
	AppFile                  // a file of programs and their flags, named by --app
	JobFile                  // a TOML file, named by --config
	SiteFile                 // the site's defaults
	ParameterFile            // a file that configures another launcher
	Variable                 // an environment variable of the user's
	Allocation               // a variable in which the batch job records what it asked for
)

// Typed reports whether the setting was written as a flag, so that its Spelling is a launcher's name for the option.
func (s Setting) Typed() bool { return s.Source.Kind == CommandLine || s.Source.Kind == AppFile }

// FromVariable returns the use of an option that a variable stands for. A switch ignores the value.
func (o *Option) FromVariable(kind SourceKind, variable, value string) Setting {
	s := Setting{Option: o, Source: Source{Kind: kind, Name: variable}, Spelling: variable}
	if o.Arity() > 0 {
		s.Values = []string{value}
	}
	return s
}
