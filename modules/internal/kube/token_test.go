package kube

import (
	"net/http"
	"testing"

	"k8s.io/client-go/transport"
)

type cancellable struct {
	http.RoundTripper
	cancelled bool
}

func (c *cancellable) CancelRequest(*http.Request) { c.cancelled = true }

func TestClientGoCanCancelARequestThroughTheBearer(t *testing.T) {
	inner := &cancellable{}
	outer := transport.NewUserAgentRoundTripper(FieldManager, &bearer{next: inner})
	outer.(interface{ CancelRequest(*http.Request) }).CancelRequest(&http.Request{})
	if !inner.cancelled {
		t.Error("the cancellation did not reach the transport")
	}
}
