-- Batches. Once divided, a batch is on no node: its chunks are jobs, each for the items from `first` up to `stop`.

local LAST = 1e12 -- Later than any time, so that chunks wait behind all other jobs. Batches take turns by item.
local FAILED_ITEM = '{"fit":null,"summary":[],"diagnostics":null,"method":null,"details":{},"notes":[],"error":%s}'

local function queue_chunk(batch, first, stop)
  if first >= stop then return end
  local id = batch .. '.' .. first .. '.' .. stop
  local owner, seconds, request_id = get(batch, 'owner', 'seconds', 'request_id')
  set(id, 'format', FORMAT, 'id', id, 'kind', 'chunk', 'owner', owner, 'parent', batch, 'lane', 'long',
    'seconds', 2 * seconds, 'request_id', request_id, 'created', now, 'rank', LAST + first, 'first', first, 'stop', stop)
  call('SADD', key('children', batch), id)
  requeue(id)
end

local function add_results(batch, first, count, text)
  call('HSET', key('results', batch), first, text)
  local done = call('HINCRBY', key('job', batch), 'done', count)
  announce(batch, 'running', 'fitting', done / get(batch, 'items'))
end

-- What a chunk leaves undone becomes two chunks. After a crash the item that was next goes alone, to fail alone.
function end_chunk(id, error)
  local batch, first, stop = get(id, 'parent', 'first', 'stop')
  first, stop = tonumber(first), tonumber(stop)
  remove(id)
  if error and stop - first == 1 then
    add_results(batch, first, 1, string.format(FAILED_ITEM, error))
  elseif first < stop then
    local middle = error and first + 1 or math.ceil((first + stop) / 2)
    queue_chunk(batch, first, middle)
    queue_chunk(batch, middle, stop)
  end
  if call('SCARD', key('children', batch)) == 0 then conclude(batch, 'succeeded') end
end

function commands.add_variations(a)
  if not is_current(a.run) then return false end
  for index, text in ipairs(a.texts) do call('HSET', key('variations', a.run.id), a.first + index - 1, text) end
  return true
end

function commands.divide(a)
  if not is_current(a.run) then return false end
  local batch = a.run.id
  detach(batch)
  call('HDEL', key('input', batch), 'variations')
  set(batch, 'items', a.ends[#a.ends])
  for index = 2, #a.ends do queue_chunk(batch, a.ends[index - 1], a.ends[index]) end
  announce(batch, 'running', 'fitting', 0)
  return true
end

function commands.add_results(a)
  if not is_current(a.run) then return false end
  local batch, first = get(a.run.id, 'parent', 'first')
  if tonumber(first) ~= a.first then return true end
  if call('HINCRBY', key('job', batch), 'bytes', #a.text) > a.budget then
    for _, chunk in ipairs(call('SMEMBERS', key('children', batch))) do remove(chunk) end
    conclude(batch, 'failed', a.too_large)
    return false
  end
  set(a.run.id, 'first', a.first + a.count)
  add_results(batch, a.first, a.count, a.text)
  return true
end
