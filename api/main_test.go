package api_test

import (
	"testing"

	"github.com/ringfence/ringfence/internal/apitest"
)

func TestMain(m *testing.M) { apitest.OnBothIndexes(m) }

type JSON = apitest.JSON

var equal, eventually = apitest.Equal, apitest.Eventually

// chambers is a set in which Ann and Bob hold the set's key and are on matter "a", and only Ann is on "b".
func chambers(t *testing.T) (f *apitest.Firm, ann, bob apitest.Person) {
	f = apitest.Start(t, apitest.Options{}).Firm()
	ann, bob = f.Person("ann"), f.Person("bob")
	f.Key("set", ann, bob)
	f.Matter("a", ann, bob)
	f.Matter("b", ann)
	return f, ann, bob
}

func in(compartment string) JSON { return JSON{"compartment": compartment} }

func knowHow() JSON { return JSON{"classification": "internal", "owners": []string{"key:set"}} }
