package ansible

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Values are the keys that a module adds to its result. They must encode as JSON.
type Values map[string]any

// SnakeCase turns a structure of the AWS SDK into values as amazon.aws returns them: keys in snake_case, and
// none for what AWS did not send. The keys of tags and labels are the user's, and stay as they are.
func SnakeCase(structure any) Values {
	plain, err := toPlain(structure)
	if err != nil {
		panic(err) // the SDK's structures hold only plain data
	}
	values, _ := snakeKeys(plain).(map[string]any)
	if values == nil {
		return Values{}
	}
	return values
}

func toPlain(value any) (any, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the result: %w", err)
	}
	plain, err := ParseJSON(encoded)
	if err != nil {
		return nil, fmt.Errorf("the result %w", err)
	}
	return plain, nil
}

func snakeKeys(value any) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = snakeKeys(item)
		}
	case map[string]any:
		renamed := make(map[string]any, len(value))
		for key, item := range value {
			switch {
			case item == nil || item == "":
			case key == "Tags" || key == "Labels":
				renamed[snake(key)] = item
			case strings.HasSuffix(key, "At"):
				renamed[snake(key)] = asPythonTime(item)
			default:
				renamed[snake(key)] = snakeKeys(item)
			}
		}
		return renamed
	}
	return value
}

// asPythonTime writes a time as amazon.aws does, since plays parse it with a fixed format.
func asPythonTime(value any) any {
	text, _ := value.(string)
	moment, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return value
	}
	return moment.UTC().Format("2006-01-02T15:04:05.000000-07:00")
}

func snake(name string) string {
	letters := []rune(name)
	var out strings.Builder
	for i, letter := range letters {
		startsWord := i > 0 && unicode.IsUpper(letter) &&
			(!unicode.IsUpper(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1]))
		if startsWord {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(letter))
	}
	return out.String()
}
