package pmi

import (
	"bytes"
	"fmt"
	"strings"
	"time"
	"unicode"

	"gorun/internal/phrase"
	"gorun/internal/protocol"
	"gorun/placement"
)

// This file prints what MPI libraries ask their launcher to. It keeps a thousand ranks from printing the same text.

// helpDelay is how long copies of a help text are counted before their number is printed.
const helpDelay = 5 * time.Second

type helpText struct {
	topic string
	// copies counts those that have been held back since their number was last printed.
	copies int
}

func (h *Hub) log(node placement.NodeID, log protocol.Log) {
	if log.Topic != "" && h.holdBackCopy(log, h.Hosts[node]) {
		return
	}
	if !bytes.HasSuffix(log.Data, []byte("\n")) {
		log.Data = append(log.Data, '\n')
	}
	if log.Rank < 0 { // libpmix itself
		h.User.Say(strings.TrimSpace(string(log.Data)))
	} else {
		h.User.Print(log.Output)
	}
}

// holdBackCopy reports whether a help text has been printed before. It ignores the host's name and all numbers,
// since a text usually names its process.
func (h *Hub) holdBackCopy(log protocol.Log, host string) bool {
	words := strings.FieldsFunc(strings.ReplaceAll(string(log.Data), host, ""), unicode.IsDigit)
	key := log.Topic + strings.Join(words, "")
	text := h.helpTexts[key]
	if text == nil {
		h.helpTexts[key] = &helpText{topic: log.Topic}
		return false
	}
	if len(h.repeated) == 0 {
		h.after(helpDelay, Timer{helpIsDue: true})
	}
	if text.copies++; text.copies == 1 {
		h.repeated = append(h.repeated, text)
	}
	return true
}

func (h *Hub) reportHelpCopies() {
	for _, text := range h.repeated {
		h.User.Say(fmt.Sprintf("the ranks sent the text %q %s", text.topic, phrase.Count(text.copies, "more time")))
		text.copies = 0
	}
	h.repeated = nil
}

func (h *Hub) reportUnserved(node placement.NodeID, unserved protocol.Unserved) {
	who := "a rank on " + h.Hosts[node]
	if unserved.Rank >= 0 {
		who = h.Ranks.Name(unserved.Rank)
	}
	message := fmt.Sprintf("%s made %.200s, which gorun does not serve", who, unserved.Request)
	if unserved.Advice != "" {
		message += "; " + unserved.Advice
	}
	h.User.WarnOnce(unserved.Request, message)
}
