module tincan/tailnet

go 1.26.6

require tailscale.com v1.102.5

tool (
	tailscale.com/cmd/tailscale
	tailscale.com/cmd/tailscaled
)
