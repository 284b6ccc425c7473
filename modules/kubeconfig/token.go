package kubeconfig

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"time"

	"github.com/windlass-eks/windlass/modules/internal/cloud"
	"github.com/windlass-eks/windlass/modules/internal/converge"
	"github.com/windlass-eks/windlass/modules/internal/kube"
)

const credentialVersion = "client.authentication.k8s.io/v1"

// tokenArgs are stored in kubeconfigs, so every later PrintToken must understand them.
func tokenArgs(session *cloud.Session, cluster string) []string {
	args := []string{"token", "--cluster", cluster, "--region", session.Region}
	for _, flag := range [][2]string{
		{"--profile", session.Connection.EffectiveProfile()},
		{"--assume-role", session.Connection.AssumeRole},
		{"--endpoint-url", session.Connection.EndpointURL},
	} {
		if flag[1] != "" {
			args = append(args, flag[:]...)
		}
	}
	return args
}

// PrintToken is the token command: it prints a credential as kubectl expects of an exec plugin.
func PrintToken(ctx context.Context, args []string, stdout io.Writer) error {
	connection := cloud.Connection{ValidateCerts: true}
	flags := flag.NewFlagSet("windlass token", flag.ContinueOnError)
	cluster := flags.String("cluster", "", "the cluster's name")
	flags.StringVar(&connection.Region, "region", "", "the cluster's region")
	flags.StringVar(&connection.Profile, "profile", "", "the AWS profile to sign in with")
	flags.StringVar(&connection.AssumeRole, "assume-role", "", "the ARN of a role to assume")
	flags.StringVar(&connection.EndpointURL, "endpoint-url", "", "the URL of STS")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *cluster == "" {
		return errors.New("token needs --cluster")
	}
	session, err := cloud.Connect(ctx, converge.NewRun(false, io.Discard), connection)
	if err != nil {
		return err
	}
	token, err := kube.NewToken(ctx, session, *cluster)
	if err != nil {
		return err
	}
	return json.NewEncoder(stdout).Encode(map[string]any{
		"apiVersion": credentialVersion, "kind": "ExecCredential",
		"status": map[string]string{"token": token.Value, "expirationTimestamp": token.Expires.UTC().Format(time.RFC3339)},
	})
}
