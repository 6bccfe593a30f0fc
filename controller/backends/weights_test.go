package backends

import (
	"fmt"
	"strings"
	"testing"
)

func TestWeightsAsUsersWriteThem(t *testing.T) {
	const want = "web-east=10,web-local=90,web-north=standby"
	for _, text := range []string{
		"web-local=90, web-east=10, web-north=standby",
		"\uFEFFWeb-Local = 90,\r\n\tweb-east=010\r\nWEB-NORTH=Standby,\r\n",
		"web-north\u00a0=\u00a0standby web-east=+10 web-local=90",
	} {
		if got, err := parseWeights(text); err != nil || got.String() != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	if got, err := parseWeights("a, standby=standby, 7=0"); err != nil || got.String() != "7=0,a=1,standby=standby" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWeightsThatCannotBeRead(t *testing.T) {
	var tooMany string
	for i := range maxBackends + 1 {
		tooMany += fmt.Sprint("web-", i, ",")
	}
	for text, names := range map[string]string{
		" ,":             "0 entries",
		tooMany:          "17 entries",
		"a=90%, b=10%":   `"90%"`,
		"a=0.9":          `"0.9"`,
		"a=-1":           `"-1"`,
		"a=1000001":      `"1000001"`,
		"a=":             `weight of a is ""`,
		"a=, b=1":        `weight of a is ""`,
		"a=\nb=1":        `"b=1"`,
		"a=1;b=2":        `"1;b=2"`,
		"a=stand-by":     `"stand-by"`,
		"a 90, b 10":     `"90" stands alone`,
		"a, b standby":   `"standby" stands alone`,
		"a=1,5":          `"5" stands alone`,
		"a: 90":          `"a:"`,
		"other/a=1":      `"other/a"`,
		"a.shop.svc":     `"a.shop.svc"`,
		"=1":             `"" is not`,
		"a=1, A=standby": "a twice",
	} {
		if got, err := parseWeights(text); err == nil || !strings.Contains(err.Error(), names) {
			t.Errorf("%q gives %v, %v; want an error with %s", text, got, err, names)
		}
	}
}
