package eks

import (
	"cmp"
	"encoding/base64"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
)

const largestPage = 100

// page cuts one page from a listing. The token is the next item's key, so a deletion meanwhile skips nothing that is sorted by key.
func page[Item any](c *call, items []Item, key func(Item) string, maxResults *int32, token *string) ([]Item, *string, error) {
	if maxResults != nil && (*maxResults < 1 || *maxResults > largestPage) {
		return nil, nil, invalidParameter("maxResults must be between 1 and %d.", largestPage)
	}
	size := cmp.Or(int(aws.ToInt32(maxResults)), largestPage)
	if limit := c.service.world.Settings(c.Account).PageSize; limit > 0 && !c.Observer {
		size = min(size, limit)
	}
	if aws.ToString(token) != "" {
		next, err := base64.URLEncoding.DecodeString(*token)
		if err != nil {
			return nil, nil, invalidParameter("The nextToken is not valid.")
		}
		start := slices.IndexFunc(items, func(item Item) bool { return key(item) == string(next) })
		if start < 0 {
			start, _ = slices.BinarySearchFunc(items, string(next), func(item Item, next string) int { return cmp.Compare(key(item), next) })
		}
		items = items[start:]
	}
	if len(items) > size {
		return items[:size], new(base64.URLEncoding.EncodeToString([]byte(key(items[size])))), nil
	}
	return orEmpty(items), nil, nil
}

func pageOfNames(c *call, names []string, maxResults *int32, token *string) ([]string, *string, error) {
	return page(c, names, func(name string) string { return name }, maxResults, token)
}
