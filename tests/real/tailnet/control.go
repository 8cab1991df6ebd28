// Command control is the coordination server of an offline test tailnet: Tailscale's own
// testcontrol and DERP, and a second port through which a test changes the tailnet.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"testing"

	"tailscale.com/tailcfg"
	"tailscale.com/tstest/integration"
	"tailscale.com/tstest/integration/testcontrol"
	"tailscale.com/types/logger"
)

// notATest lets a helper that was written for tests run in a program.
type notATest struct{ testing.TB }

func (notATest) Helper()                           {}
func (notATest) Cleanup(func())                    {}
func (notATest) Logf(string, ...any)               {}
func (notATest) Fatal(args ...any)                 { log.Fatal(args...) }
func (notATest) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

// change is what a test posts. Each field that is present is applied to the node with that ID.
type change struct {
	ID      tailcfg.StableNodeID
	Patch   json.RawMessage
	Filter  []tailcfg.FilterRule
	AuthURL string
	// How new nodes must log in from now on.
	Login *struct {
		Key  string
		Link bool
	}
}

func apply(control *testcontrol.Server, c change) bool {
	if c.Login != nil {
		control.RequireAuthKey, control.RequireAuth = c.Login.Key, c.Login.Link
		return true
	}
	if c.AuthURL != "" {
		return control.CompleteAuth(c.AuthURL)
	}
	for _, node := range control.AllNodes() {
		switch {
		case node.StableID != c.ID:
		case c.Filter != nil:
			return control.AddRawMapResponse(node.Key, &tailcfg.MapResponse{PacketFilter: c.Filter})
		case json.Unmarshal(c.Patch, node) == nil:
			control.UpdateNode(node)
			return true
		}
	}
	return false
}

func main() {
	ip := os.Args[1]
	control := &testcontrol.Server{
		Logf:            logger.Discard,
		DERPMap:         integration.RunDERPAndSTUN(notATest{}, logger.Discard, ip),
		ExplicitBaseURL: "http://" + ip + ":9911",
		MagicDNSDomain:  "test.ts.net",
		DNSConfig:       &tailcfg.DNSConfig{Proxied: true},
	}
	go func() { log.Fatal(http.ListenAndServe(ip+":9911", control)) }()
	log.Fatal(http.ListenAndServe("127.0.0.1:9912", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var c change
		if json.NewDecoder(r.Body).Decode(&c) != nil || !apply(control, c) {
			w.WriteHeader(http.StatusBadRequest)
		}
	})))
}
