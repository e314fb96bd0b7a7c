-- The cache of draws and exports: at most one blob a job, in chunks, least recently used out first.

local PIN_SECONDS = 30 -- A blob in use is safe for this long after each chunk.

local function cached_bytes()
  return tonumber(call('GET', key('cache', 'bytes')) or 0)
end

local function drop_blob(job)
  local tag, chunks, size = unpack(call('HMGET', key('blob', job), 'tag', 'chunks', 'size'))
  if not tag then return end
  for index = 0, chunks - 1 do call('DEL', key('chunk', job, tag, index)) end
  call('DECRBY', key('cache', 'bytes'), size)
  call('ZREM', key('cache', 'used'), job)
  call('DEL', key('blob', job))
end

local function pin(job, seconds)
  call('HSET', key('blob', job), 'pinned', now + seconds)
  call('ZADD', key('cache', 'used'), now, job)
end

-- Evict until the cache holds at most `budget` bytes. False if blobs in use prevent that.
local function shrink_cache(budget)
  local passed_over = 0
  while cached_bytes() > budget do
    local job = call('ZRANGE', key('cache', 'used'), passed_over, passed_over)[1]
    if not job then return false end
    if tonumber(call('HGET', key('blob', job), 'pinned')) > now then
      passed_over = passed_over + 1
    else
      drop_blob(job)
      count('evictions', 'cache')
    end
  end
  return true
end

-- The blob stays pinned, unless this is the chunk numbered `release_after`.
function commands.add_chunk(a)
  if not is_current(a.run) then return 'stale' end
  local blob = key('blob', a.job)
  if call('HGET', blob, 'tag') ~= a.tag then
    drop_blob(a.job)
    call('HSET', blob, 'tag', a.tag, 'chunks', 0, 'size', 0)
  end
  pin(a.job, PIN_SECONDS)
  local chunks, size = tonumber(call('HGET', blob, 'chunks')), call('STRLEN', INCOMING)
  if a.index >= chunks then -- Otherwise it is there already: the same tag means the same bytes.
    if a.index > chunks or not shrink_cache(a.budget - size) then
      drop_blob(a.job)
      return 'no_room'
    end
    call('RENAME', INCOMING, key('chunk', a.job, a.tag, a.index))
    call('HINCRBY', blob, 'chunks', 1)
    call('HINCRBY', blob, 'size', size)
    call('INCRBY', key('cache', 'bytes'), size)
  end
  if a.index == a.release_after then pin(a.job, 0) end
  return 'stored'
end

-- Mark a blob as in use or, with `done`, as just used. False unless all of it is there.
function commands.use_blob(a)
  local tag, chunks = unpack(call('HMGET', key('blob', a.blob.job), 'tag', 'chunks'))
  if tag ~= a.blob.tag or tonumber(chunks) ~= a.blob.chunks then return false end
  pin(a.blob.job, a.done and 0 or PIN_SECONDS)
  return true
end

function commands.free_cache(a)
  shrink_cache(math.max(0, cached_bytes() - a.bytes))
end
