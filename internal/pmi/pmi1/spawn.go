package pmi1

import (
	"maps"
	"strings"

	"gorun/internal/lazy"
	"gorun/internal/pmi/kvs"
)

// spawnField matches the start of a field in a spawn request. Any other line continues a value that holds a newline.
var spawnField = lazy.Regexp(
	`^(mcmd|nprocs|execname|totspawns|spawnssofar|argcnt|arg\d+|(preput|info)_(num|key_\d+|val_\d+))=`)

// spawn reads the rest of a request, which has a block for each program, and answers after the last.
func (s session) spawn() error {
	spawn := kvs.Spawn{Values: map[string]string{}}
	for room := maxRequest; ; {
		block, err := s.readBlock(&room)
		if err != nil {
			return err
		}
		spawn.Programs = append(spawn.Programs, kvs.Program{
			Args:  append([]string{block["execname"]}, block.List("arg", 1)...),
			Count: block.Count("nprocs"),
			Info:  block.Pairs("info_key_", "info_val_"),
		})
		maps.Copy(spawn.Values, block.Pairs("preput_key_", "preput_val_"))
		if len(spawn.Programs) >= block.Count("totspawns") {
			break
		}
	}
	_, ok := s.Host.Spawn(s.Rank, spawn)
	s.conclude("spawn_result", ok, "cannot_spawn")
	return nil
}

// readBlock reads a field from each line up to "endcmd". It subtracts the lines' lengths from room, which is how many
// more bytes the request may have.
func (s session) readBlock(room *int) (kvs.Fields, error) {
	lines := map[string][]string{}
	for name := ""; ; {
		line, err := readLine(s.in)
		if err != nil {
			return nil, err
		}
		*room -= len(line) + 1
		if *room < 0 {
			return nil, errTooLong
		}
		if line == "endcmd" {
			break
		}
		if spawnField().MatchString(line) {
			name, line, _ = strings.Cut(line, "=")
		}
		lines[name] = append(lines[name], line)
	}
	block := kvs.Fields{}
	for name, value := range lines {
		block[name] = strings.Join(value, "\n")
	}
	return block, nil
}
