// Package awsauth does the work of aws-iam-authenticator: it checks k8s-aws-v1 tokens and reads the aws-auth ConfigMap.
package awsauth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	tokenPrefix   = "k8s-aws-v1."
	clusterHeader = "x-k8s-aws-id"

	// TokenLifetime holds whatever X-Amz-Expires says.
	TokenLifetime = 15 * time.Minute
)

// Token is a presigned call of GetCallerIdentity. It is checked here, and never sent anywhere.
type Token struct {
	AccessKey string

	url   *url.URL
	scope string
}

// ParseToken reads a bearer token, without checking it.
func ParseToken(bearer string) (Token, error) {
	encoded, ok := strings.CutPrefix(bearer, tokenPrefix)
	if !ok {
		return Token{}, errors.New("the token lacks the prefix " + tokenPrefix)
	}
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return Token{}, fmt.Errorf("the token is not unpadded base64url: %w", err)
	}
	presigned, err := url.Parse(string(decoded))
	if err != nil {
		return Token{}, errors.New("the token holds no URL")
	}
	accessKey, scope, _ := strings.Cut(presigned.Query().Get("X-Amz-Credential"), "/")
	return Token{AccessKey: accessKey, url: presigned, scope: scope}, nil
}

// Verify checks that the token is young enough, and was signed with the secret key for this cluster.
func (t Token) Verify(cluster, secretKey string, lifetime time.Duration) error {
	query := t.url.Query()
	if query.Get("Action") != "GetCallerIdentity" || !strings.HasSuffix(t.scope, "/sts/aws4_request") {
		return errors.New("the token is no call of sts:GetCallerIdentity")
	}
	if !slices.Contains(strings.Split(query.Get("X-Amz-SignedHeaders"), ";"), clusterHeader) {
		return errors.New("the token does not sign the header " + clusterHeader)
	}
	if expires, err := strconv.Atoi(query.Get("X-Amz-Expires")); err != nil || expires < 0 || expires > int(TokenLifetime.Seconds()) {
		return errors.New("the token's X-Amz-Expires is not between 0 and 900")
	}
	if signed, err := time.Parse("20060102T150405Z", query.Get("X-Amz-Date")); err != nil || time.Since(signed) > lifetime {
		return errors.New("the token has expired")
	}
	if query.Get("X-Amz-Signature") != t.signature(cluster, secretKey) {
		return errors.New("the token was signed for another cluster, or with another secret key")
	}
	return nil
}

// signature is Signature Version 4 of the request that the authenticator would send, with the cluster's name in its header.
func (t Token) signature(cluster, secretKey string) string {
	query := t.url.Query()
	query.Del("X-Amz-Signature")
	request := strings.Join([]string{
		"GET", "/" + strings.TrimPrefix(t.url.EscapedPath(), "/"), strings.ReplaceAll(query.Encode(), "+", "%20"),
		"host:" + t.url.Host, clusterHeader + ":" + cluster, "", query.Get("X-Amz-SignedHeaders"), digest(""),
	}, "\n")
	key := []byte("AWS4" + secretKey)
	toSign := strings.Join([]string{"AWS4-HMAC-SHA256", query.Get("X-Amz-Date"), t.scope, digest(request)}, "\n")
	for _, text := range append(strings.Split(t.scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key)
}

func digest(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}
