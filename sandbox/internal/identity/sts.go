package identity

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/tidwall/gjson"

	"github.com/windlass-eks/windlass/sandbox/internal/moto"
	"github.com/windlass-eks/windlass/sandbox/internal/wire"
	"github.com/windlass-eks/windlass/sandbox/internal/world"
)

var (
	roleARN     = regexp.MustCompile(`^arn:[a-z-]+:iam::(\d{12}):role/`)
	sessionName = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)
)

type sts struct {
	world   *world.World
	backend *moto.Server
}

// NewSTS returns the service.
func NewSTS(w *world.World, backend *moto.Server) world.Service {
	return &wire.Query{Service: "sts", World: w, Answer: wire.Actions("sts", map[string]wire.Handler{
		"GetCallerIdentity": wire.Typed(getCallerIdentity),
		"AssumeRole":        wire.Typed(sts{w, backend}.assumeRole),
	})}
}

func getCallerIdentity(r *wire.Request, _ *sdk.GetCallerIdentityInput) (*sdk.GetCallerIdentityOutput, error) {
	return &sdk.GetCallerIdentityOutput{Account: &r.Account, Arn: &r.ARN, UserId: &r.UserID}, nil
}

func (s sts) assumeRole(r *wire.Request, in *sdk.AssumeRoleInput) (*sdk.AssumeRoleOutput, error) {
	arn, session := aws.ToString(in.RoleArn), aws.ToString(in.RoleSessionName)
	match := roleARN.FindStringSubmatch(arn)
	if match == nil {
		return nil, wire.Refuse("ValidationError", "%s is invalid", arn)
	}
	if !sessionName.MatchString(session) {
		return nil, wire.Refuse("ValidationError", "1 validation error detected: Value '%s' at 'roleSessionName' failed to satisfy constraint: Member must satisfy regular expression pattern: %s", session, sessionName)
	}
	scope := world.Scope{Account: match[1], Region: r.Region}
	reply, err := s.backend.Query(scope, moto.IAM, "GetRole", wire.Params("RoleName", lastSegment(arn)))
	role := reply.Find("GetRoleResult/Role")
	// AWS does not tell a missing role from one that distrusts the caller. Observers need not wait for a new role.
	if err != nil || role.Get("Arn") != arn || !r.Observer && !s.world.RoleUsable(scope.Account, arn) ||
		!r.Inner && !trusts(role.Get("AssumeRolePolicyDocument"), r.Caller, aws.ToString(in.ExternalId)) {
		message := fmt.Sprintf("User: %s is not authorized to perform: sts:AssumeRole on resource: %s", r.ARN, arn)
		return nil, &wire.Error{Status: http.StatusForbidden, Code: "AccessDenied", Message: message}
	}

	assumed := world.Caller{
		Scope:     scope,
		AccessKey: "ASIA" + strings.ToUpper(world.Hex(16)),
		SecretKey: world.Hex(40),
		ARN:       scope.GlobalARN("sts", "assumed-role/"+lastSegment(arn)+"/"+session),
		UserID:    role.Get("RoleId") + ":" + session,
	}
	s.world.AddKey(assumed)
	life := time.Hour
	if in.DurationSeconds != nil {
		life = time.Duration(*in.DurationSeconds) * time.Second
	}
	return &sdk.AssumeRoleOutput{
		AssumedRoleUser: &types.AssumedRoleUser{Arn: &assumed.ARN, AssumedRoleId: &assumed.UserID},
		Credentials: &types.Credentials{
			AccessKeyId: &assumed.AccessKey, SecretAccessKey: &assumed.SecretKey, SessionToken: new(world.Hex(120)),
			Expiration: new(time.Now().Add(life)),
		},
	}, nil
}

// trusts reads the principals of a trust policy's Allow statements, and of their conditions only the external id.
func trusts(document string, caller world.Caller, externalID string) bool {
	if decoded, err := url.PathUnescape(document); err == nil {
		document = decoded
	}
	names := []string{"*", caller.Account, caller.GlobalARN("iam", "root"), caller.ARN}
	if session := strings.Split(caller.ARN, "/"); strings.HasSuffix(session[0], ":assumed-role") {
		names = append(names, caller.GlobalARN("iam", "role/"+session[1]))
	}
	return slices.ContainsFunc(gjson.Get(document, "Statement").Array(), func(statement gjson.Result) bool {
		wantedID := statement.Get("Condition.StringEquals.sts:ExternalId")
		return statement.Get("Effect").String() == "Allow" &&
			(!wantedID.Exists() || wantedID.String() == externalID) &&
			slices.ContainsFunc(statement.Get("Principal.AWS").Array(), func(principal gjson.Result) bool {
				return slices.Contains(names, principal.String())
			})
	})
}
