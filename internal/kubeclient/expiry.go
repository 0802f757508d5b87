package kubeclient

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// oauthPrefix begins the tokens that `oc login` gets, and the names of their objects.
const oauthPrefix = "sha256~"

// LoginExpiry says when the credentials end. It is zero if they renew themselves, never end, or do not tell.
func (c *Client) LoginExpiry(ctx context.Context) time.Time {
	_, config := c.login.current()
	secret, isOAuth := strings.CutPrefix(config.BearerToken, oauthPrefix)
	if !isOAuth {
		return statedExpiry(config)
	}
	// Such a token says nothing itself. Its user may read its object, which is named after its digest.
	digest := sha256.Sum256([]byte(secret))
	body, err := c.WithRetryTimeout(0).Do(ctx, Request{
		Path: "/apis/oauth.openshift.io/v1/useroauthaccesstokens/" + oauthPrefix + base64.RawURLEncoding.EncodeToString(digest[:]),
	})
	var token struct {
		Metadata  metav1.ObjectMeta `json:"metadata"`
		ExpiresIn int64             `json:"expiresIn"`
	}
	if err != nil || json.Unmarshal(body, &token) != nil || token.ExpiresIn <= 0 {
		return time.Time{}
	}
	return token.Metadata.CreationTimestamp.Add(time.Duration(token.ExpiresIn) * time.Second)
}

// statedExpiry reads the end of a JSON web token or a client certificate that nothing renews.
func statedExpiry(config *rest.Config) time.Time {
	switch {
	case config.BearerTokenFile != "" || config.ExecProvider != nil || config.AuthProvider != nil && config.AuthProvider.Config["refresh-token"] != "":
		return time.Time{}
	case config.BearerToken+idToken(config) != "":
		return tokenExpiry(config.BearerToken + idToken(config))
	}
	if certificates, err := cert.ParseCertsPEM(config.CertData); err == nil {
		return certificates[0].NotAfter
	}
	return time.Time{}
}

func tokenExpiry(token string) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct {
		Expiry int64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Expiry == 0 {
		return time.Time{}
	}
	return time.Unix(claims.Expiry, 0)
}
