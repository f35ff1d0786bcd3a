# Answers held requests: reads pass, deletions do not, and a person decides the rest.
#   opa run --server --addr 127.0.0.1:8181 examples/decider.rego
#   outgate run --policy examples/decider.yaml -- COMMAND
package outgate

default decision := "ask"

decision if {
	input.method == "GET"
	input.host in {"docs.python.org", "developer.mozilla.org"}
}

decision := false if input.method == "DELETE"
