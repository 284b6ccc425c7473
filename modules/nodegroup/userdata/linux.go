package userdata

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/nodegroup/image"
)

const (
	al2Bootstrap = "/etc/eks/bootstrap.sh"
	shebang      = "#!/bin/bash\n"

	shellType      = "text/x-shellscript"
	nodeConfigType = "application/node.eks.aws"
)

type part struct {
	header textproto.MIMEHeader
	body   string
}

func newPart(mediaType, body string) part {
	header := textproto.MIMEHeader{"Content-Type": {mediaType}}
	if !isASCII(body) && mediaType != nodeConfigType { // cloud-init mangles other bytes in a plain part
		header.Set("Content-Transfer-Encoding", "base64")
		body = base64.StdEncoding.EncodeToString([]byte(body))
	}
	return part{header, body}
}

// multipart is the user data of Amazon Linux, in the one form that EKS can merge its own into.
func (n Node) multipart() (string, error) {
	if runs(n.Script, al2Bootstrap) {
		return "", errBootstraps(al2Bootstrap)
	}
	parts, err := ownParts(n.Script)
	if err != nil {
		return "", err
	}
	last := n.comment()
	if n.Family == image.AL2 {
		last = n.bootstrapCommand() + last
	} else if n.Cluster != nil || n.KubeletArgs != "" {
		config, err := yaml.Marshal(n.nodeConfig())
		if err != nil {
			return "", err
		}
		parts = append([]part{newPart(nodeConfigType, string(config))}, parts...) // first, so that a NodeConfig of the user's wins
	}
	if last != "" {
		parts = append(parts, part{textproto.MIMEHeader{"Content-Type": {shellType}}, shebang + last})
	}
	return join(parts), nil
}

func (n Node) nodeConfig() map[string]any {
	spec := map[string]any{"kubelet": map[string]any{"flags": n.kubeletFlags()}}
	if cluster := n.Cluster; cluster != nil {
		spec["cluster"] = map[string]string{
			"name": cluster.Name, "apiServerEndpoint": cluster.Endpoint, "certificateAuthority": cluster.Authority, "cidr": cluster.ServiceCIDR,
		}
	}
	return map[string]any{"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec}
}

func (n Node) bootstrapCommand() string {
	cluster := n.Cluster
	if cluster == nil {
		return ""
	}
	return fmt.Sprintf("%s %s --apiserver-endpoint %s --b64-cluster-ca %s --dns-cluster-ip %s --kubelet-extra-args %s\n", al2Bootstrap,
		shellWord(cluster.Name), shellWord(cluster.Endpoint), shellWord(cluster.Authority), shellWord(cluster.dnsAddress()),
		shellWord(strings.Join(n.kubeletFlags(), " ")))
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// ownParts takes the user's script in any of the forms that Amazon Linux does.
func ownParts(script string) ([]part, error) {
	switch script = strings.TrimLeft(script, " \t\r\n"); {
	case script == "":
		return nil, nil
	case strings.HasPrefix(strings.ToLower(script), "<powershell>"):
		return nil, errors.New("user_data is PowerShell, but the image is Linux")
	case regexp.MustCompile(`^(?i:MIME-Version|Content-Type):`).MatchString(script):
		parts, err := split(script)
		if err != nil {
			return nil, fmt.Errorf("user_data starts as MIME multipart, but is not: %w", err)
		}
		return parts, nil
	case strings.HasPrefix(script, "#cloud-config"):
		return []part{newPart("text/cloud-config", script)}, nil
	case strings.HasPrefix(script, "#!"):
		return []part{newPart(shellType, script)}, nil
	case regexp.MustCompile(`(?m)^apiVersion: +["']?node\.eks\.aws/`).MatchString(script):
		return []part{newPart(nodeConfigType, script)}, nil
	}
	return []part{newPart(shellType, shebang+script)}, nil
}

func split(document string) (parts []part, err error) {
	message, err := mail.ReadMessage(strings.NewReader(document))
	if err != nil {
		return nil, err
	}
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		next, err := reader.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the closing boundary is missing.
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		body, err := io.ReadAll(next)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part{next.Header, string(body)})
	}
}

// join derives the boundary from the parts, so that equal settings give equal user data and no part can hold it.
func join(parts []part) string {
	boundary := "windlass-" + cloud.Digest(fmt.Sprint(parts))
	var text strings.Builder
	fmt.Fprintf(&text, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n\n", boundary)
	for _, part := range parts {
		fmt.Fprintf(&text, "--%s\n", boundary)
		for _, key := range []string{"Content-Type", "Content-Transfer-Encoding", "Content-Disposition", "Merge-Type"} {
			if value := part.header.Get(key); value != "" {
				fmt.Fprintf(&text, "%s: %s\n", key, value)
			}
		}
		fmt.Fprintf(&text, "\n%s\n", part.body)
	}
	return text.String() + "--" + boundary + "--\n"
}
