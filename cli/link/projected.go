package link

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file has the links on which a daemon logs in with projected tokens of its own
// ServiceAccount. The chart's value remotes.projected mounts them.

// DefaultServiceAccount is the daemon's account in the manifests.
const DefaultServiceAccount = "svcbridge"

const (
	discoveryPath = "/.well-known/openid-configuration"
	// testTokenSeconds is the shortest life that Kubernetes allows.
	testTokenSeconds = 600
)

func (l link) projectedFile() string { return remotes.ProjectedTokenDir + "/" + l.from.Name }

func (l link) audience() string { return remotes.AudienceOf(l.from.Name) }

func (l link) serviceAccount() string { return l.subject[strings.LastIndex(l.subject, ":")+1:] }

// subjectOf returns the user of a ServiceAccount in the daemon's namespace.
func (o *Options) subjectOf(serviceAccount string) string {
	return "system:serviceaccount:" + o.Secret.Namespace + ":" + serviceAccount
}

// projectedToken returns a token like those that the daemon's pods get.
func (l link) projectedToken(ctx context.Context) (string, error) {
	if l.to.deploymentsErr != nil {
		return "", l.to.deploymentsErr
	}
	if !slices.ContainsFunc(l.to.deployments, l.mountsToken) {
		return "", fmt.Errorf("the context %s has no Deployment in %s that runs as %s and has a token for the "+
			"audience %s; add %s to the chart's value remotes.projected, or name the account with --service-account",
			l.to.Context, l.Secret.Namespace, l.serviceAccount(), l.audience(), l.from.Name)
	}
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			Audiences: []string{l.audience()}, ExpirationSeconds: ptr.To[int64](testTokenSeconds),
		},
	}
	request, err := l.to.client.CoreV1().ServiceAccounts(l.Secret.Namespace).
		CreateToken(ctx, l.serviceAccount(), request, metav1.CreateOptions{})
	if err != nil {
		return "", l.to.failure(err)
	}
	return request.Status.Token, nil
}

func (l link) mountsToken(deployment appsv1.Deployment) bool {
	pod := deployment.Spec.Template.Spec
	return pod.ServiceAccountName == l.serviceAccount() &&
		slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool {
			return volume.Projected != nil &&
				slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
					return source.ServiceAccountToken != nil && source.ServiceAccountToken.Audience == l.audience()
				})
		})
}

// ownCA returns the authority that the cluster gives to its own pods, or nil if that can't be read.
func (c *Cluster) ownCA(ctx context.Context) []byte {
	published, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceDefault).
		Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return []byte(published.Data[corev1.ServiceAccountRootCAKey])
}

// Authenticator is an entry of the list jwt in an API server's AuthenticationConfiguration.
type Authenticator struct {
	Issuer struct {
		URL                  string   `json:"url"`
		DiscoveryURL         string   `json:"discoveryURL,omitempty"`
		CertificateAuthority string   `json:"certificateAuthority,omitempty"`
		Audiences            []string `json:"audiences"`
		AudienceMatchPolicy  string   `json:"audienceMatchPolicy,omitempty"`
	} `json:"issuer"`
	// ClaimValidationRules keep the issuer's other accounts from logging in at all.
	ClaimValidationRules []claimRule `json:"claimValidationRules"`
	ClaimMappings        struct {
		Username struct {
			Claim  string `json:"claim"`
			Prefix string `json:"prefix"`
		} `json:"username"`
	} `json:"claimMappings"`
}

type claimRule struct {
	Claim         string `json:"claim,omitempty"`
	RequiredValue string `json:"requiredValue,omitempty"`
	Expression    string `json:"expression,omitempty"`
}

// authenticatorFor accepts this link's tokens, and those of the reader's other projected links. An issuer
// can have only one entry, so the printed one replaces theirs.
func (l link) authenticatorFor(bindings []*projectedBinding) *Authenticator {
	subjects, audiences := sets.New(l.subject), sets.New(l.audience())
	for _, binding := range bindings {
		subjects.Insert(binding.subject)
		audiences.Insert(remotes.AudienceOf(cmp.Or(binding.Labels[labelRemote], l.from.Name)))
	}
	rule := claimRule{Claim: "sub", RequiredValue: l.subject}
	if subjects.Len() > 1 {
		rule = claimRule{Expression: "claims.sub in ['" + strings.Join(sets.List(subjects), "', '") + "']"}
	}
	trust := &Authenticator{ClaimValidationRules: []claimRule{rule}}
	trust.Issuer.Audiences = sets.List(audiences)
	if audiences.Len() > 1 {
		trust.Issuer.AudienceMatchPolicy = "MatchAny"
	}
	return trust
}

func (c *Cluster) issuer(ctx context.Context) (string, error) {
	var discovery struct{ Issuer string }
	body, err := c.client.CoreV1().RESTClient().Get().AbsPath(discoveryPath).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &discovery)
	}
	if apierrors.IsNotFound(err) {
		return "", fmt.Errorf("the context %s publishes no keys for its tokens; give its API server a "+
			"--service-account-issuer that is an https URL", c.Context)
	}
	return discovery.Issuer, c.failure(err)
}

// explainDistrust puts into the result what the cluster to read needs in order to accept the
// daemon's tokens. No API changes that, so its administrator has to.
func (l link) explainDistrust(ctx context.Context, a account, result *Result) error {
	issuer, err := l.to.issuer(ctx)
	if err != nil {
		return err
	}
	if own, _ := l.from.issuer(ctx); own == issuer { // A cluster without a published issuer can't clash.
		return fmt.Errorf("%s and %s both issue tokens as %s, so neither can accept the other's; "+
			"put a --service-account-issuer of its own first on each API server",
			min(l.to.Name, l.from.Name), max(l.to.Name, l.from.Name), issuer)
	}
	entry, err := l.to.entry(nil, l.to.ownCA(ctx))
	if err != nil {
		return err
	}
	bindings, err := l.from.listProjectedBindings(ctx, a.reader)
	if err != nil {
		return err
	}
	trust := l.authenticatorFor(bindings)
	trust.Issuer.URL = issuer
	trust.ClaimMappings.Username.Claim, trust.ClaimMappings.Username.Prefix = "sub", a.userPrefix()
	// Managed clusters publish their keys at a public URL. Others serve them from the API server.
	inCluster := strings.HasPrefix(hostOf(issuer), "kubernetes.default")
	if inCluster {
		trust.Issuer.DiscoveryURL = strings.TrimSuffix(entry.Server, "/") + discoveryPath
	}
	if inCluster || hostOf(issuer) == hostOf(entry.Server) {
		trust.Issuer.CertificateAuthority = string(entry.CertificateAuthorityData)
		result.Warnings = append(result.Warnings,
			fmt.Sprintf("other API servers fetch the public keys of %s without logging in; "+
				"allow that with `kubectl --context %s create clusterrolebinding "+
				"svcbridge-issuer-discovery --clusterrole system:service-account-issuer-discovery --group "+
				"system:unauthenticated`", l.to.Name, kube.ShellWord(l.to.Context)))
	}
	result.Authenticator = trust
	return fmt.Errorf("%s doesn't accept the projected tokens yet; add the printed entries to the file of its API "+
		"server's --authentication-config, and repeat the command", l.from.Name)
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Host
	}
	return address
}
