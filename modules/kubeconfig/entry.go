package kubeconfig

import (
	"fmt"
	"slices"
	"strings"
)

// userPrefix marks the users that we made. The AWS CLI names its own by the bare ARN, and those stay as they are.
const userPrefix = "windlass:"

// An entry is the cluster, user and context that lead kubectl to one cluster.
type entry struct {
	cluster           string // the ARN
	server, authority string
	context           string
	makeCurrent       bool
	command           string
	args              []string
}

func (e entry) mergeInto(config *document) error {
	existing := settingsOf(config.item("contexts", e.context), "contexts")
	if other := text(existing, "cluster"); other != "" && other != e.cluster {
		return fmt.Errorf("context %s leads to another cluster, %s: give context another name", e.context, other)
	}
	user := userPrefix + e.context
	config.set("clusters", e.cluster, "server", e.server)
	config.set("clusters", e.cluster, "certificate-authority-data", e.authority)
	config.set("users", user, "exec", map[string]any{
		"apiVersion": credentialVersion, "command": e.command, "args": e.args, "interactiveMode": "IfAvailable",
	})
	config.set("contexts", e.context, "cluster", e.cluster)
	config.set("contexts", e.context, "user", user)
	if e.makeCurrent || existing == nil && text(config.root, "current-context") == "" {
		config.setCurrentContext(e.context)
	}
	return nil
}

// removeEntries removes our contexts for a cluster, or only the one named, and then what no other context uses.
func removeEntries(config *document, cluster, onlyContext string) {
	for _, item := range slices.Clone(config.items("contexts")) {
		name, settings := text(item, "name"), settingsOf(item, "contexts")
		user := text(settings, "user")
		if text(settings, "cluster") != cluster || !strings.HasPrefix(user, userPrefix) || onlyContext != "" && name != onlyContext {
			continue
		}
		config.remove("contexts", name)
		if text(config.root, "current-context") == name {
			config.setCurrentContext("")
		}
		removeUnused(config, "users", user)
		removeUnused(config, "clusters", cluster)
	}
}

func removeUnused(config *document, section, name string) {
	for _, context := range config.items("contexts") {
		if text(settingsOf(context, "contexts"), singular(section)) == name {
			return
		}
	}
	config.remove(section, name)
}
