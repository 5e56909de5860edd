package main

import (
	"bytes"
	"io"
	"net/http"
	"regexp"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// The library posts an event by locking the event manager and then each collector, while these two methods
// lock the collector and then the manager. When they meet, the simulator hangs for good. So their calls go
// to a stand-in, which has a lock of its own.
type standIn struct{ id string }

var collectorCall = regexp.MustCompile(`(<(?:SetCollectorPageSize|DestroyCollector) [^>]*><_this type=")EventHistoryCollector">([^<]+)`)

func (s *standIn) Reference() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "Lab", Value: s.id}
}

func (s *standIn) collector(ctx *simulator.Context) *simulator.EventHistoryCollector {
	return ctx.Session.Get(types.ManagedObjectReference{Type: "EventHistoryCollector", Value: s.id}).(*simulator.EventHistoryCollector)
}

func (s *standIn) SetCollectorPageSize(ctx *simulator.Context, req *types.SetCollectorPageSize) soap.HasFault {
	return s.collector(ctx).SetCollectorPageSize(ctx, req)
}

func (s *standIn) DestroyCollector(ctx *simulator.Context, _ *types.DestroyCollector) soap.HasFault {
	collector := s.collector(ctx)
	return collector.DestroyCollector(ctx, &types.DestroyCollector{This: collector.Self})
}

func withStandIns(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if call := collectorCall.FindSubmatch(body); call != nil {
			simulator.Map.Put(&standIn{string(call[2])})
			body = collectorCall.ReplaceAll(body, []byte(`${1}Lab">$2`))
		}
		r.Body = io.NopCloser(bytes.NewReader(withStrictVM(body)))
		next.ServeHTTP(w, r)
	})
}
