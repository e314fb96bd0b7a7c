-- The life of a job: queued -> running -> succeeded, failed or cancelled; back to queued when a run is given up.

local EVENTS_KEPT = 100

local function is_unfinished(status)
  return status == 'queued' or status == 'running'
end

local function announce(id, status, phase, fraction)
  set(id, 'status', status, 'phase', phase, 'fraction', fraction)
  if get(id, 'kind') == 'fit' then
    call('XADD', key('events', id), 'MAXLEN', EVENTS_KEPT, '*', 'status', status, 'phase', phase, 'fraction', fraction)
  end
  call('PUBLISH', CHANGES, is_unfinished(status) and id .. PROGRESS or id)
end

-- Take a job off its queue or node. Whatever run it had is stale from here on.
local function detach(id)
  local node = get(id, 'node')
  if node then call('SREM', key('held', node), id) end
  call('HDEL', key('job', id), 'node', 'token')
  call('ZREM', key('sent'), id)
  call('ZREM', key('waiting'), id)
end

local function requeue(id)
  detach(id)
  local lane, rank, created = get(id, 'lane', 'rank', 'created')
  if lane == 'long' then
    call('ZADD', key('waiting'), rank or created, id)
  else
    call('ZADD', key('sent'), 0, id) -- As if its message were lost long ago, so the next sweep sends one.
  end
  set(id, 'queued', now)
  announce(id, 'queued', 'queued', 0)
end

local remove, end_chunk

-- Stop keeping a dataset or batch alive.
local function release(id)
  local used = get(id, 'uses')
  if not used or call('SREM', key('users', used), id) == 0 then return end
  if get(used, 'deleted') and call('EXISTS', key('users', used)) == 0 then remove(used) end
end

local function conclude(id, status, error)
  detach(id)
  local kind, owner, started, fraction = get(id, 'kind', 'owner', 'started', 'fraction')
  call('SREM', key('unfinished', owner), id)
  call('ZADD', key('ended'), now, id)
  set(id, 'ended', now)
  count('jobs', kind .. ' ' .. status)
  if started then observe('run', kind, now - started) end
  if error then
    set(id, 'error', error)
    count('failures', cjson.decode(error).code)
  end
  if status ~= 'succeeded' then drop_blob(id) end
  if status ~= 'succeeded' and kind == 'batch' then call('DEL', key('results', id), key('variations', id)) end
  if kind == 'check' then release(id) end
  if kind == 'dataset' then call('UNLINK', key('input', id), key('file', id)) end -- The file. Its table is kept.
  announce(id, status, 'done', status == 'succeeded' and 1 or fraction)
  if kind == 'chunk' and status ~= 'cancelled' then end_chunk(id, error) end
end

function remove(id)
  local owner, parent = get(id, 'owner', 'parent')
  for _, child in ipairs(call('SMEMBERS', key('children', id))) do remove(child) end
  for _, user in ipairs(call('SMEMBERS', key('users', id))) do remove(user) end
  release(id)
  detach(id)
  drop_blob(id)
  call('ZREM', key('ended'), id)
  if owner then
    call('SREM', key('unfinished', owner), id)
    call('ZREM', key('fits', owner), id)
    call('SREM', key('children', parent), id)
  end
  call('DEL', key('job', id), key('input', id), key('events', id))
  call('UNLINK', key('table', id), key('file', id), key('variations', id), key('results', id), key('dropped', id))
  call('PUBLISH', CHANGES, id)
end

local function is_owned(a)
  local kind, owner, deleted = get(a.id, 'kind', 'owner', 'deleted')
  return kind == a.kind and owner == a.owner and not deleted
end

function commands.submit(a)
  local status, told = get(a.id, 'status', 'told')
  if status and not told then return 'joined' end
  local seconds = a.seconds
  if a.parent ~= '' then
    if get(a.parent, 'status') ~= 'succeeded' then return 'no_parent' end
    seconds = seconds + get(a.parent, 'seconds') -- It may have to replay the fit.
  end
  if a.uses ~= '' then
    local its_status, owner, deleted, kind, its_seconds = get(a.uses, 'status', 'owner', 'deleted', 'kind', 'seconds')
    if its_status ~= 'succeeded' or owner ~= a.owner or deleted then return 'no_data' end
    if call('SISMEMBER', key('dropped', a.uses), a.id) == 1 then return 'no_data' end
    if kind == 'batch' then seconds = its_seconds end
  end
  if call('SCARD', key('unfinished', a.owner)) >= a.max_queue then return 'queue_full' end

  if status then remove(a.id) end
  if a.staged then keep_staged(a.staged, key('file', a.id)) end
  call('RENAME', INCOMING, key('input', a.id))
  set(a.id, 'format', FORMAT, 'id', a.id, 'kind', a.kind, 'owner', a.owner, 'parent', a.parent, 'lane', 'short',
    'seconds', seconds, 'request_id', a.request_id, 'created', now, 'queued', now)
  call('SADD', key('unfinished', a.owner), a.id)
  call('ZADD', key('sent'), now, a.id)
  if a.parent ~= '' then call('SADD', key('children', a.parent), a.id) end
  if a.uses ~= '' then
    set(a.id, 'uses', a.uses)
    call('SADD', key('users', a.uses), a.id)
  end
  if a.model_kind ~= '' then set(a.id, 'model_kind', a.model_kind, 'title', a.title) end
  if a.kind == 'fit' then call('ZADD', key('fits', a.owner), call('INCR', key('sequence', a.owner)), a.id) end
  announce(a.id, 'queued', 'queued', 0)
  return 'created'
end

-- A failure restarts only after a client has seen it, or a client that polls by posting would never learn of it.
function commands.tell(a)
  local status = get(a.id, 'status')
  if status == 'failed' or status == 'cancelled' then set(a.id, 'told', 1) end
end

-- A request that was answered with a refusal made no fit. Only its record stays, for whoever else waits on it.
function commands.disown(a)
  if not is_owned(a) or get(a.id, 'status') ~= 'failed' then return end
  call('ZREM', key('fits', a.owner), a.id)
  call('HDEL', key('input', a.id), 'data', 'variations')
  release(a.id)
end

function commands.cancel(a)
  if not is_owned(a) then return false end
  local ids = call('SMEMBERS', key('children', a.id))
  table.insert(ids, 1, a.id)
  for _, id in ipairs(ids) do
    if is_unfinished(get(id, 'status')) then
      conclude(id, 'cancelled')
      set(id, 'told', 1)
    end
  end
  return true
end

function commands.delete(a)
  if not is_owned(a) then return false end
  local used = get(a.id, 'uses')
  if used and get(used, 'kind') == 'batch' then call('SADD', key('dropped', used), a.id) end -- It must not come back.
  if a.kind == 'dataset' and call('EXISTS', key('users', a.id)) == 1 then set(a.id, 'deleted', 1) else remove(a.id) end
  return true
end

-- A dataset was uploaded again: its retention starts afresh, and it is no longer deleted.
function commands.renew(a)
  call('HDEL', key('job', a.id), 'deleted')
  call('ZADD', key('ended'), 'XX', now, a.id)
end

function commands.keep_table(a)
  if is_current(a.run) then keep_staged(a.staged, key('table', a.run.id)) end
end

-- Pin a finished export for reading. If it was evicted, forget its job, so that asking again makes it again.
function commands.open_export(a)
  if commands.use_blob(a) then return true end
  local result = get(a.blob.job, 'result')
  if result and cjson.decode(result).tag == a.blob.tag then remove(a.blob.job) end
  return false
end

-- A fit was drawn again. With a `result`, the draws are not those it first had, and all derived from those is void.
function commands.replace_draws(a)
  if not is_current(a.run) then return false end
  local fit = get(a.run.id, 'parent')
  set(fit, 'draws', a.draws)
  if not a.result then return true end
  for _, child in ipairs(call('SMEMBERS', key('children', fit))) do
    if child ~= a.run.id then remove(child) end
  end
  set(fit, 'result', a.result)
  return true
end
