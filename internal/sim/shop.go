package sim

import "slices"

// The shop's services. A caller comes before everything it calls.
const (
	frontend = iota
	checkout
	recommendation
	cart
	ads
	payment
	shipping
	email
	orders
	catalog
	inventory
	currency
	reports
	redis
	postgres
	cardGateway
	parcelRates
	mailRelay
	serviceCount
)

// role decides what telemetry there is of a service.
type role int

const (
	app      role = iota // traced, with request metrics, resource metrics and logs
	batch                // serves no requests
	store                // seen through an exporter and its callers' client spans
	external             // seen only through its callers' client spans
)

type service struct {
	name      string
	role      role
	operation string
	// work is the mean time in seconds that a request spends in the service itself.
	work float64
	// cpu is the share of its CPU limit that it uses under ordinary traffic.
	cpu     float64
	host    string
	runtime *runtime
}

var services = [serviceCount]service{
	frontend:       {"frontend", app, "GET /*", 0.012, 0.20, "node-1", &nodeJS},
	checkout:       {"checkout", app, "CheckoutService/PlaceOrder", 0.015, 0.15, "node-1", &golang},
	recommendation: {"recommendation", app, "RecommendationService/List", 0.022, 0.19, "node-2", &python},
	cart:           {"cart", app, "CartService/GetCart", 0.005, 0.14, "node-2", &dotNET},
	ads:            {"ads", app, "AdService/GetAds", 0.009, 0.12, "node-3", &java},
	payment:        {"payment", app, "PaymentService/Charge", 0.011, 0.10, "node-3", &nodeJS},
	shipping:       {"shipping", app, "ShippingService/GetQuote", 0.007, 0.11, "node-4", &golang},
	email:          {"email", app, "POST /send_order_confirmation", 0.014, 0.09, "node-4", &python},
	orders:         {"orders", app, "OrderService/Create", 0.010, 0.13, "node-5", &java},
	catalog:        {"catalog", app, "CatalogService/GetProduct", 0.004, 0.18, "node-5", &golang},
	inventory:      {"inventory", app, "InventoryService/CheckStock", 0.006, 0.16, "node-6", &java},
	currency:       {"currency", app, "CurrencyService/Convert", 0.002, 0.12, "node-6", &nodeJS},
	reports:        {"reports", batch, "", 0, 0.06, "", &python},
	redis:          {"redis", store, "HGETALL", 0.0004, 0.08, "node-7", &redisExporter},
	postgres:       {"postgres", store, "SELECT shop", 0.003, 0.17, "node-8", &postgresExporter},
	cardGateway:    {name: "api.cardgate.example", role: external, operation: "POST /v2/charges", work: 0.085},
	parcelRates:    {name: "rates.parcelpost.example", role: external, operation: "GET /v1/rates", work: 0.045},
	mailRelay:      {name: "smtp.mailrelay.example", role: external, operation: "SMTP send", work: 0.030},
}

// call is one service's use of another. A caller makes its calls in the order listed, and stops at
// the first that fails unless that one is optional.
type call struct {
	from, to int
	// share is the mean number of calls that one request makes.
	share float64
	// timeout is in seconds.
	timeout  float64
	optional bool
}

var calls = [...]call{
	{frontend, catalog, 0.7, 3, false},
	{frontend, currency, 0.6, 2, false},
	{frontend, cart, 0.35, 4, false},
	{frontend, recommendation, 0.3, 4, false},
	{frontend, ads, 0.4, 1, true},
	{frontend, checkout, 0.15, 10, false},
	{checkout, cart, 1, 4, false},
	{checkout, currency, 2, 2, false},
	{checkout, shipping, 1, 4, false},
	{checkout, payment, 1, 5, false},
	{checkout, orders, 1, 4, false},
	{checkout, email, 1, 3, false},
	{recommendation, catalog, 1, 3, false},
	{cart, redis, 2, 1, false},
	{cart, inventory, 0.5, 3, false},
	{payment, cardGateway, 1, 4, false},
	{shipping, parcelRates, 1, 3, false},
	{email, mailRelay, 1, 2, false},
	{orders, postgres, 3, 2, false},
	{catalog, postgres, 0.6, 2, false},
	{inventory, postgres, 1, 2, false},
}

const callCount = len(calls)

// callersOf lists the services that call s.
func callersOf(s int) []int {
	var callers []int
	for _, c := range calls {
		if c.to == s {
			callers = append(callers, c.from)
		}
	}
	return callers
}

// callBetween returns the index of the call from one service to another, or -1.
func callBetween(from, to int) int {
	return slices.IndexFunc(calls[:], func(c call) bool { return c.from == from && c.to == to })
}

func names(ids []int) []string {
	list := make([]string, len(ids))
	for i, s := range ids {
		list[i] = services[s].name
	}
	return list
}

// runtime holds the names and the words that differ between languages and exporters. An empty metric
// name is one that the runtime does not export.
type runtime struct {
	up, cpu, memory, gc, threads string
	poolUsed, poolWaiting        string
	// cpuScale turns a share of the CPU limit into the metric's unit.
	cpuScale float64

	started, bug, outOfMemory, poolTimeout string
}

var (
	golang = runtime{
		up: "up", cpu: "process_cpu_seconds_total", cpuScale: 2, memory: "go_memstats_heap_inuse_bytes",
		gc: "go_gc_duration_seconds_sum", threads: "go_goroutines",
		poolUsed: "go_sql_in_use_connections", poolWaiting: "go_sql_wait_count_total",
		started:     "server listening on :8080",
		bug:         "recovered from panic: runtime error: invalid memory address or nil pointer dereference",
		poolTimeout: "query failed: acquire connection: context deadline exceeded",
	}
	java = runtime{
		up: "up", cpu: "jvm.cpu.recent_utilization", cpuScale: 1, memory: "jvm.memory.used",
		gc: "jvm.gc.duration.sum", threads: "jvm.thread.count",
		poolUsed: "hikaricp_connections_active", poolWaiting: "hikaricp_connections_pending",
		started:     "Started Application in 6.412 seconds",
		bug:         `java.lang.NullPointerException: Cannot invoke "Money.getUnits()" because "price" is null`,
		outOfMemory: "java.lang.OutOfMemoryError: GC overhead limit exceeded",
		poolTimeout: "HikariPool-1 - Connection is not available, request timed out after 2000ms",
	}
	nodeJS = runtime{
		up: "up", cpu: "container_cpu_usage_seconds_total", cpuScale: 1, memory: "nodejs_heap_size_used_bytes",
		gc: "nodejs_gc_duration_seconds_sum", threads: "nodejs_active_handles",
		started: "ready on port 8080",
		bug:     "TypeError: Cannot read properties of undefined (reading 'currencyCode')",
	}
	python = runtime{
		up: "up", cpu: "process.cpu.utilization", cpuScale: 1, memory: "process_resident_memory_bytes",
		started:     "Booting worker with pid: 14",
		bug:         "Exception calling application: KeyError: 'product_ids'",
		outOfMemory: "Exception calling application: MemoryError",
	}
	dotNET = runtime{
		up: "up", cpu: "system_runtime_cpu_usage", cpuScale: 100, memory: "container_memory_working_set_bytes",
		gc: "dotnet.gc.pause.time", threads: "dotnet.thread_pool.thread.count",
		started:     "Application started. Press Ctrl+C to shut down.",
		bug:         "System.NullReferenceException: Object reference not set to an instance of an object.",
		outOfMemory: "System.OutOfMemoryException: Exception of type 'System.OutOfMemoryException' was thrown.",
	}
	redisExporter = runtime{
		up: "redis_up", cpu: "redis_cpu_user_seconds_total", cpuScale: 1, memory: "redis_memory_used_bytes",
		threads: "redis_connected_clients", started: "Ready to accept connections tcp",
	}
	postgresExporter = runtime{
		up: "pg_up", cpu: "container_cpu_usage_seconds_total", cpuScale: 4, memory: "container_memory_working_set_bytes",
		threads: "pg_stat_database_numbackends", started: "database system is ready to accept connections",
	}
)
