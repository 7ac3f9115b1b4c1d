package protocol

var Commands, Events, Carried = commands, events, &carried
